"""Where user code runs: bubblewrap, with a watchdog for the caps."""

from worker.sandbox.bubblewrap import sandbox_problem
from worker.sandbox.equipment import Equipment
from worker.sandbox.lanes import Sandbox

__all__ = ["Equipment", "Sandbox", "sandbox_problem"]
