"""The ways in which a run ends early."""


class BadInput(Exception):
    """The cluster file or the scenario is wrong. Exit status 2."""


class Failure(Exception):
    """The cluster did not do what the scenario demands. Exit status 1."""


class BedError(Failure):
    """The bed itself broke, so the run shows nothing about the cluster."""
