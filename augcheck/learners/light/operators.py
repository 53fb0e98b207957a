"""The ONNX operators that a `Body` uses, in NumPy. They take only the arguments that it gives."""

import numpy as np

# GELU is x / 2 * (1 + erf(x / sqrt(2))), and NumPy has no erf. This polynomial p is fitted so that
# tanh(x * p(x * x)) in its place is off by less than 1e-7.
_POLYNOMIAL = 1.8056473e-09, -1.334478e-07, 3.969132e-06, -5.5240324e-05, -3.3129446e-05, 0.036334283, 0.79788422
_SATURATED = 36.0  # from this square on the tanh is 1, and the polynomial could overflow
_VALUES_IN_CACHE = 2**15

Add, Sub, Mul, Range, Shape = np.add, np.subtract, np.multiply, np.arange, np.shape


def Gather(data: np.ndarray, indices: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.take(data, indices, axis)


def Unsqueeze(data: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.expand_dims(data, axes.tolist())


def Reshape(data: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """A size of 0 keeps the one that the axis has."""
    return data.reshape([size or data.shape[axis] for axis, size in enumerate(shape)])


def Transpose(data: np.ndarray, perm: list[int]) -> np.ndarray:
    return data.transpose(perm)


def MatMul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if right.ndim > 2:
        return left @ right
    # As one product. NumPy would make one for each row of the batch, and read the weights anew for each.
    return (left.reshape(-1, len(right)) @ right).reshape(*left.shape[:-1], -1)


def Softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    odds /= odds.sum(-1, keepdims=True)
    return odds


def LayerNormalization(data: np.ndarray, scale: np.ndarray, bias: np.ndarray, epsilon: float) -> np.ndarray:
    centred = data - data.mean(-1, keepdims=True)
    variance = np.vecdot(centred, centred)[..., None] / data.shape[-1]
    centred *= 1 / np.sqrt(variance + epsilon)
    centred *= scale
    centred += bias
    return centred


def Gelu(data: np.ndarray) -> np.ndarray:
    """Piece by piece, so that the many passes stay in the processor's cache."""
    values = data.reshape(-1)
    result = np.empty_like(values)
    for start in range(0, len(values), _VALUES_IN_CACHE):
        x, y = values[start : start + _VALUES_IN_CACHE], result[start : start + _VALUES_IN_CACHE]
        squares = (x * x).clip(0, _SATURATED)
        y[:] = _POLYNOMIAL[0]
        for coefficient in _POLYNOMIAL[1:]:
            y *= squares
            y += coefficient
        y *= x
        np.tanh(y, out=y)
        y += 1
        y *= x
        y *= 0.5
    return result.reshape(data.shape)
