TITLE = "Sweeps"


def context(subject):
    return None
