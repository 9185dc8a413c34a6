"""Steps of physics engines. For time_steps.py, like steps.py. Needs brax and mujoco-mjx."""

from pathlib import Path
from typing import Any

import brax
import jax
import mujoco
import numpy as np
from brax import envs
from mujoco import mjx
from steps import STEPS, Step, normal, step

STEPS.clear()


@step("engine/brax_ant", "ant", "generalized")
@step("engine/brax_humanoid", "humanoid", "positional")
def brax_step(name: str, backend: str, small: bool) -> Step:
    count = 2 if small else 2048
    with jax.default_device(jax.devices("cpu")[0]):
        env = envs.get_environment(name, backend=backend)

    def run(q: Any, speed: Any, action: Any) -> Any:
        state = env.pipeline_step(env.pipeline_init(q, speed), action)
        return state.q, state.qd

    q = np.tile(env.sys.init_q, (count, 1))
    speed, action = (normal(count, n, scale=0.1) for n in (env.sys.qd_size(), env.action_size))
    return Step(jax.vmap(run), (q, speed, action))


@step("engine/mjx_humanoid")
def mjx_step(small: bool) -> Step:
    count = 2 if small else 2048
    model = mujoco.MjModel.from_xml_path(str(Path(brax.__path__[0], "envs/assets/humanoid.xml")))
    model.opt.solver, model.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 2
    model.opt.integrator, model.opt.ls_iterations = mujoco.mjtIntegrator.mjINT_EULER, 4
    placed = mjx.put_model(model)

    def run(q: Any, speed: Any, action: Any) -> Any:
        data = mjx.step(placed, mjx.make_data(placed).replace(qpos=q, qvel=speed, ctrl=action))
        return data.qpos, data.qvel

    q = np.tile(model.qpos0.astype(np.float32), (count, 1))
    speed, action = (normal(count, n, scale=0.1) for n in (model.nv, model.nu))
    return Step(jax.vmap(run), (q, speed, action))
