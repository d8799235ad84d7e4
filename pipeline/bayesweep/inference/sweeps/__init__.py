"""How statistics change with the parameters."""
