"""Users' simulators: finding them, knowing their code, and calling them safely."""
