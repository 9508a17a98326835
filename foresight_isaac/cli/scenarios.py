"""Loading the scenario that a command names."""

from foresight_isaac.cli.output import note
from foresight_isaac.scenario.loading import ScenarioFile, load_scenario, parse_overrides
from foresight_isaac.stage.site import surveyed


def load(name: str, assignments: list[str], sim: str) -> ScenarioFile:
    """Isaac Sim simulates a user's stage as it is now, so it never uses a stored copy of it."""
    scenario = load_scenario(name, parse_overrides(assignments))
    return surveyed(scenario, note, afresh=sim == "isaac")
