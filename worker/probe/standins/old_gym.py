"""Gym's interface before 0.26, on top of the Gym or Gymnasium that is installed. The simulator itself is real."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..patching import wrap
from . import atari
from .hooks import ImportHooks, Note, member

_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"


def install(hooks: ImportHooks, note: Note) -> None:
    if importlib.util.find_spec("gym") is None and importlib.util.find_spec("gymnasium"):
        importlib.import_module("gymnasium")
        twins = {name.replace("gymnasium", "gym", 1): module for name, module in sys.modules.items()}
        sys.modules.update({name: module for name, module in twins.items() if name.partition(".")[0] == "gym"})
    hooks.when_imported("gym", partial(_adapt, note))


def _adapt(note: Note, gym: Any) -> None:
    wrap(gym, "make", partial(_make, gym, note))
    vars(gym).setdefault("undo_logger_setup", lambda: None)
    vars(gym.wrappers).setdefault("Monitor", lambda env, *_, **__: env)  # it records videos
    gym.envs.registration.EnvSpec.timestep_limit = property(lambda spec: spec.max_episode_steps)
    gym.envs.registration.EnvSpec.tags = property(lambda spec: {_LIMIT_TAG: spec.max_episode_steps})

    _give_spaces_the_old_generator(gym.spaces.Space)
    gym.envs.registry = gym.envs.registration.registry = _Registry(gym.envs.registry)

    # The bases of the script's own wrappers. Those that `make` adds lie below the adapter, and keep the new form.
    def for_the_script(base: type, name: str, old: Callable[..., Any]) -> None:
        def either(new: Callable[..., Any], wrapper: object, /, *args: Any, **kwargs: Any) -> Any:
            return (old if _is_over_the_adapter(wrapper) else new)(wrapper, *args, **kwargs)

        wrap(base, name, either)

    for_the_script(
        gym.ObservationWrapper, "reset", lambda wrapper, **_: _hook(wrapper, "observation")(wrapper.env.reset())
    )
    for_the_script(gym.ObservationWrapper, "step", partial(_step, 0, "observation"))
    for_the_script(gym.RewardWrapper, "step", partial(_step, 1, "reward"))
    for_the_script(
        gym.ActionWrapper, "step", lambda wrapper, action: wrapper.env.step(_hook(wrapper, "action")(action))
    )


def _give_spaces_the_old_generator(space: Any) -> None:
    generator, read = member("numpy.random", "Generator"), space.np_random.fget

    class Seedable(generator):  # type: ignore[misc, valid-type]
        randint = generator.integers

        def seed(self, seed: int | None = None) -> None:
            self.bit_generator.state = type(self.bit_generator)(seed).state

    space.np_random = property(lambda each: Seedable(read(each).bit_generator))


class _Registry(dict[str, Any]):
    """As the packages that add simulators know it."""

    @property
    def env_specs(self) -> _Registry:
        return self

    def all(self) -> Any:
        return self.values()


def _renewed(env: Any) -> Any:
    """A simulator of the old form, such as the project's own, lies below wrappers of the new one."""
    simulator = env.unwrapped
    reset, step = simulator.reset, simulator.step
    if any(
        each.name == "seed" or each.kind is each.VAR_KEYWORD for each in inspect.signature(reset).parameters.values()
    ):
        return env

    def new_reset(seed: int | None = None, **_: object) -> tuple[Any, dict[str, Any]]:
        if seed is not None and hasattr(simulator, "seed"):
            simulator.seed(seed)
        return reset(), {}

    def new_step(action: object) -> tuple[Any, ...]:
        observation, reward, done, details = step(action)
        return observation, reward, done, False, details

    simulator.reset, simulator.step = new_reset, new_step
    return env


def _is_over_the_adapter(layer: Any) -> bool:
    return "env" in vars(layer) and (type(layer.env).__module__ == __name__ or _is_over_the_adapter(layer.env))


def _hook(wrapper: Any, name: str) -> Any:
    """Up to Gym 0.9, a wrapper's methods began with an underscore."""
    return getattr(wrapper, f"_{name}" if hasattr(type(wrapper), f"_{name}") else name)


def _step(position: int, hook: str, wrapper: Any, action: object) -> tuple[Any, ...]:
    result = list(wrapper.env.step(action))
    result[position] = _hook(wrapper, hook)(result[position])
    return tuple(result)


def _needs_the_old_mujoco(name: str, spec: Any) -> bool:
    """Its bindings do not build any more. From the fourth version on, a task uses MuJoCo's own."""
    is_old = name.endswith(("-v2", "-v3")) and "mujoco" in str(spec.entry_point)
    return is_old and importlib.util.find_spec("mujoco_py") is None


def _make(gym: Any, note: Note, make: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
    if name not in gym.envs.registry:
        atari.register(gym, name)
    registry, family = gym.envs.registry, f"{name.rpartition('-v')[0]}-v"
    if name not in registry or _needs_the_old_mujoco(name, registry[name]):  # such as Pendulum-v0
        name = max((each for each in registry if each.startswith(family)), default=name)
    note("removed:gym", f"The script uses Gym's interface from before 0.26. An adapter gave it {name} in that form.")

    made = _renewed(make(name, *args, **{**options, "disable_env_checker": True}))
    base: Any = gym.wrappers.TimeLimit if isinstance(made, gym.wrappers.TimeLimit) else gym.Wrapper  # scripts ask

    class Old(base):  # type: ignore[misc]
        first_seed: int | None = None
        np_random = member("numpy.random", "RandomState")(0)  # wrappers call its `randint`
        __init__, spec = gym.Wrapper.__init__, gym.Wrapper.spec

        def seed(self, seed: int | None = None) -> list[int | None]:
            self.first_seed = seed
            return [seed]

        def reset(self, **_: object) -> Any:
            seed, self.first_seed = self.first_seed, None
            return self.env.reset(seed=seed)[0]

        def step(self, action: object) -> tuple[Any, Any, bool, Any]:
            if isinstance(self.action_space, gym.spaces.Discrete) and getattr(action, "size", None) == 1:
                action = action.item()  # type: ignore[attr-defined]  # old NumPy took an array of one as an index
            elif self.action_space.shape == (1,) and getattr(action, "shape", None) == ():
                action = action.reshape(1)  # type: ignore[attr-defined]  # the old simulators broadcast it
            observation, reward, terminated, truncated, details = self.env.step(action)
            return observation, reward, terminated or truncated, details

        def render(self, *_: object, **__: object) -> None:
            pass

        @property
        def unwrapped(self) -> Any:
            return Old(self.env.unwrapped)

        def __getattr__(self, attribute: str) -> Any:
            if (layer := vars(self).get("env")) is None or attribute.startswith("__"):  # as when it is copied
                raise AttributeError(attribute)
            while not (attribute in vars(layer) or hasattr(type(layer), attribute)) and "env" in vars(layer):
                layer = layer.env
            return getattr(layer, attribute)

    return Old(made)
