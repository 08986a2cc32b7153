"""The other ways to do the job, each written as its own users would. Runs as its own process:

python peers.py NAME FOLDER STEPS WIDTH...
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

LR = 0.01
Data = dict[str, np.ndarray]
# A prediction on the test points for each width, and the seconds spent fitting.
Result = tuple[list[np.ndarray], float]


def _loop(fit: Callable[[int], np.ndarray], widths: list[int]) -> Result:
    start = time.perf_counter()
    return [fit(width) for width in widths], time.perf_counter() - start


def keras_adam(data: Data, steps: int, widths: list[int]) -> Result:
    import keras

    def fit(width: int) -> np.ndarray:
        layers = [keras.Input((1,)), keras.layers.Dense(width, "tanh"), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile(keras.optimizers.Adam(LR), "mse")
        model.fit(data["x"], data["y"], len(data["x"]), epochs=steps, shuffle=False, verbose=0)
        return np.asarray(model(data["test_x"]))

    return _loop(fit, widths)


def _sklearn_fit(data: Data, steps: int, solver: str, width: int) -> np.ndarray:
    from sklearn.neural_network import MLPRegressor

    warnings.simplefilter("ignore")  # it reports reaching the step limit
    dtype = np.float32 if solver == "adam" else np.float64
    model = MLPRegressor(
        hidden_layer_sizes=(width,),
        activation="tanh",
        solver=solver,
        alpha=0,
        batch_size=len(data["x"]),
        learning_rate_init=LR,
        max_iter=steps,
        shuffle=False,
        tol=0,
        n_iter_no_change=steps,
        random_state=0,
    )
    model.fit(data["x"].astype(dtype), data["y"].astype(dtype).ravel())
    return model.predict(data["test_x"].astype(dtype))


def sklearn_loop(data: Data, steps: int, widths: list[int], solver: str) -> Result:
    import sklearn.neural_network  # noqa: F401  before the clock starts

    return _loop(partial(_sklearn_fit, data, steps, solver), widths)


def sklearn_joblib(data: Data, steps: int, widths: list[int]) -> Result:
    from joblib import Parallel, delayed

    start = time.perf_counter()
    fits = Parallel(n_jobs=-1)(delayed(_sklearn_fit)(data, steps, "adam", w) for w in widths)
    return fits, time.perf_counter() - start


def torch_lm(data: Data, steps: int, widths: list[int]) -> Result:
    import torch
    import torch_levenberg_marquardt as tlm

    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    x, y, test_x = (torch.as_tensor(data[name]) for name in ("x", "y", "test_x"))

    def fit(width: int) -> np.ndarray:
        layers = torch.nn.Linear(1, width), torch.nn.Tanh(), torch.nn.Linear(width, 1)
        model = torch.nn.Sequential(*layers)
        trainer = tlm.training.LevenbergMarquardtModule(model=model, loss_fn=tlm.loss.MSELoss())
        for _ in range(steps):
            trainer.training_step(x, y)
        return model(test_x).detach().numpy()

    return _loop(fit, widths)


def padded_vmap(data: Data, steps: int, widths: list[int]) -> Result:
    """One jit(vmap), every network padded to the widest. Its seconds leave out compiling."""
    import jax
    import jax.numpy as jnp
    import optax

    adam, top = optax.adam(LR), max(widths)

    def predict(params: Any, mask: Any, x: Any) -> Any:
        w, b, v, c = params
        return (jnp.tanh(x @ w + b) * mask) @ v + c

    def fit(key: Any, mask: Any) -> Any:
        w, v = jax.random.normal(key, (2, top))
        params = (w[None], jnp.zeros(top), v[:, None] / jnp.sqrt(mask.sum()), jnp.zeros(1))

        def step(_: Any, carry: Any) -> Any:
            params, state = carry
            grads = jax.grad(lambda p: jnp.mean((predict(p, mask, data["x"]) - data["y"]) ** 2))
            updates, state = adam.update(grads(params), state)
            return optax.apply_updates(params, updates), state

        params, _ = jax.lax.fori_loop(0, steps, step, (params, adam.init(params)))
        return predict(params, mask, data["test_x"])

    masks = np.arange(top) < np.array(widths)[:, None]
    arguments = jax.random.split(jax.random.key(0), len(widths)), masks.astype(np.float32)
    compiled = jax.jit(jax.vmap(fit)).lower(*arguments).compile()
    start = time.perf_counter()
    return list(np.asarray(compiled(*arguments))), time.perf_counter() - start


class Peer(NamedTuple):
    module: str
    run: Callable[[Data, int, list[int]], Result]


PEERS = {
    "Keras": Peer("keras", keras_adam),
    "scikit-learn": Peer("sklearn", partial(sklearn_loop, solver="adam")),
    "scikit-learn with joblib": Peer("sklearn", sklearn_joblib),
    "scikit-learn L-BFGS": Peer("sklearn", partial(sklearn_loop, solver="lbfgs")),
    "torch-levenberg-marquardt": Peer("torch_levenberg_marquardt", torch_lm),
    "padded vmap": Peer("jax", padded_vmap),
}


def _main(name: str, folder: str, steps: str, *widths: str) -> None:
    data = dict(np.load(Path(folder, "data.npz")))
    fits, seconds = PEERS[name].run(data, int(steps), list(map(int, widths)))
    rmse = [float(np.sqrt(np.mean((fit.ravel() - data["test_y"].ravel()) ** 2))) for fit in fits]
    Path(folder, "result.json").write_text(json.dumps({"rmse": rmse, "seconds": seconds}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
