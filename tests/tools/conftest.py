"""Some tests of the tools use the rig of the system tests."""

from tests.system.conftest import rig, stack

__all__ = ["rig", "stack"]
