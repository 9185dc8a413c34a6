"""PyTorch models of several families, with the shapes of their inputs. `n` scales their width."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Model = tuple[nn.Module, list[Tensor]]
MODELS: dict[str, Callable[[int], Model]] = {}
BATCH, LENGTH, WORDS = 4, 16, 100


def model(make: Callable[[int], Model]) -> Callable[[int], Model]:
    MODELS[make.__name__] = make
    return make


class Apply(nn.Module):
    """A function of some layers and then the inputs."""

    def __init__(self, function: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*self.layers, *inputs)


def residual(*layers: nn.Module) -> nn.Module:
    return Apply(lambda inner, x: x + inner(x), nn.Sequential(*layers))


def rows(n: int) -> list[Tensor]:
    return [torch.randn(BATCH * n // 16, n)]


def sequences(n: int) -> list[Tensor]:
    return [torch.randn(BATCH, LENGTH * n // 16, n)]


def tokens(n: int) -> list[Tensor]:
    return [torch.randint(WORDS, (BATCH, LENGTH * n // 16))]


def images(channels: int, size: int = 16) -> list[Tensor]:
    return [torch.randn(BATCH, channels, size, size)]


def attention(n: int, causal: bool = False, rotary: bool = False) -> nn.Module:
    def rotate(x: Tensor) -> Tensor:
        half = x.shape[-1] // 2
        angles = torch.arange(x.shape[-2])[:, None] * 0.01 ** (torch.arange(half) / half)
        a, b, cos, sin = x[..., :half], x[..., half:], angles.cos(), angles.sin()
        return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

    def apply(project: nn.Module, merge: nn.Module, x: Tensor) -> Any:
        q, k, v = (y.unflatten(-1, (2, -1)).transpose(1, 2) for y in project(x).chunk(3, -1))
        if rotary:
            q, k = rotate(q), rotate(k)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        return merge(y.transpose(1, 2).flatten(2))

    return Apply(apply, nn.Linear(n, 3 * n), nn.Linear(n, n))


def feed_forward(n: int) -> nn.Module:
    return residual(nn.LayerNorm(n), nn.Linear(n, 4 * n), nn.GELU(), nn.Linear(4 * n, n))


def convolve(given: int, made: int, size: int = 3, **options: Any) -> nn.Module:
    convolution = nn.Conv2d(given, made, size, padding=size // 2, **options)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU())


def classify(n: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(n, 10))


def last_state(cell: nn.Module, n: int) -> Model:
    return Apply(lambda layer, x: layer(x)[0][:, -1], cell), [torch.randn(BATCH, 6, n)]


@model
def mlp(n: int) -> Model:
    return nn.Sequential(nn.Linear(n, 4 * n), nn.ReLU(), nn.Linear(4 * n, 10)), rows(n)


@model
def classifier(n: int) -> Model:
    layers = nn.Linear(n, n), nn.Tanh(), nn.Linear(n, WORDS), nn.LogSoftmax(-1)
    return nn.Sequential(*layers), rows(n)


@model
def autoencoder(n: int) -> Model:
    layers = nn.Linear(n, n // 2), nn.ELU(), nn.Linear(n // 2, n), nn.Sigmoid()
    return nn.Sequential(*layers), rows(n)


@model
def greedy_policy(n: int) -> Model:
    return Apply(lambda layer, x: layer(x).argmax(-1), nn.Linear(n, 7)), rows(n)


@model
def recommender(n: int) -> Model:
    def apply(table: nn.Module, top: nn.Module, ids: Tensor) -> Any:
        x = table(ids[:, :8])
        return top((x @ x.transpose(1, 2)).flatten(1))

    return Apply(apply, nn.Embedding(WORDS, n), nn.Linear(64, 1)), tokens(n)


@model
def gpt(n: int) -> Model:
    block = residual(nn.LayerNorm(n), attention(n, causal=True)), feed_forward(n)
    return nn.Sequential(nn.Embedding(WORDS, n), *block, nn.Linear(n, WORDS)), tokens(n)


@model
def llama(n: int) -> Model:
    linears = nn.Linear(n, 2 * n, False), nn.Linear(n, 2 * n, False), nn.Linear(2 * n, n, False)
    gated = Apply(lambda gate, up, down, x: down(functional.silu(gate(x)) * up(x)), *linears)
    attend = attention(n, causal=True, rotary=True)
    layers = residual(nn.RMSNorm(n), attend), residual(nn.RMSNorm(n), gated)
    return nn.Sequential(*layers), sequences(n)


@model
def bert(n: int) -> Model:
    return nn.TransformerEncoderLayer(n, 2, 4 * n, 0, "gelu", batch_first=True), sequences(n)


@model
def translator(n: int) -> Model:
    return nn.TransformerDecoderLayer(n, 2, 2 * n, 0, batch_first=True), sequences(n) * 2


@model
def vit(n: int) -> Model:
    patches = Apply(lambda cut, x: cut(x).flatten(2).transpose(1, 2), nn.Conv2d(3, n, 4, 4))
    block = residual(nn.LayerNorm(n), attention(n)), feed_forward(n)
    return nn.Sequential(patches, *block), images(3, 32)


@model
def mixer(n: int) -> Model:
    length = sequences(n)[0].shape[1]
    across = Apply(lambda mix, x: mix(x.transpose(1, 2)).transpose(1, 2), feed_forward(length))
    return nn.Sequential(across, feed_forward(n)), sequences(n)


@model
def experts(n: int) -> Model:
    def apply(router: nn.Module, every: nn.Module, x: Tensor) -> Tensor:
        outputs = every(x).unflatten(-1, (4, -1))
        return torch.einsum("bte,bted->btd", router(x).softmax(-1), outputs)

    return Apply(apply, nn.Linear(n, 4), nn.Linear(n, 4 * n)), sequences(n)


@model
def conformer(n: int) -> Model:
    local = nn.Conv1d(n, 2 * n, 1), nn.GLU(1), nn.Conv1d(n, n, 7, padding=3, groups=n), nn.SiLU()
    across = Apply(lambda f, x: x + f(x.transpose(1, 2)).transpose(1, 2), nn.Sequential(*local))
    return nn.Sequential(residual(attention(n)), across), sequences(n)


@model
def lenet(n: int) -> Model:
    features = nn.Conv2d(1, n, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(n, n, 3), nn.AvgPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(4 * n, 10)), images(1)


@model
def vgg(n: int) -> Model:
    return nn.Sequential(convolve(3, n), nn.MaxPool2d(2), convolve(n, n), classify(n)), images(3)


@model
def resnet(n: int) -> Model:
    stem = convolve(3, n, 7, stride=2), nn.MaxPool2d(3, 2, 1)
    block = residual(convolve(n, n // 2, 1), convolve(n // 2, n // 2), convolve(n // 2, n, 1))
    return nn.Sequential(*stem, block, classify(n)), images(3, 32)


@model
def resnext(n: int) -> Model:
    return residual(convolve(n, n, 1), convolve(n, n, groups=4)), images(n)


@model
def mobilenet(n: int) -> Model:
    wide = convolve(n, 2 * n, 1), convolve(2 * n, 2 * n, groups=2 * n), nn.Hardswish()
    return residual(*wide, nn.Conv2d(2 * n, n, 1)), images(n)


@model
def squeeze_and_excite(n: int) -> Model:
    gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(n, 4, 1), nn.Conv2d(4, n, 1))
    return Apply(lambda f, x: x * f(x).sigmoid(), gate), images(n)


@model
def densenet(n: int) -> Model:
    def grow(given: int) -> nn.Module:
        return Apply(lambda f, x: torch.cat([x, f(x)], 1), convolve(given, n))

    return nn.Sequential(grow(n), grow(2 * n)), images(n)


@model
def convnext(n: int) -> Model:
    last = Apply(lambda f, x: f(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), feed_forward(n))
    return residual(nn.Conv2d(n, n, 7, padding=3, groups=n), last), images(n)


@model
def unet(n: int) -> Model:
    down = nn.Conv2d(n, n, 3, 2, 1), nn.GroupNorm(4, n), nn.SiLU()
    return residual(*down, nn.Upsample(scale_factor=2), nn.Conv2d(n, n, 3, padding=1)), images(n)


@model
def generator(n: int) -> Model:
    layers = nn.ConvTranspose2d(n, n, 4, 2, 1), nn.LeakyReLU(), nn.ConvTranspose2d(n, 3, 4, 2, 1)
    return nn.Sequential(*layers, nn.Tanh()), images(n, 8)


@model
def super_resolution(n: int) -> Model:
    layers = nn.ReflectionPad2d(1), nn.Conv2d(3, n, 3), nn.PReLU(), nn.Conv2d(n, 12, 1)
    return nn.Sequential(*layers, nn.PixelShuffle(2)), images(3)


@model
def wavenet(n: int) -> Model:
    def layer(gap: int) -> nn.Module:
        return residual(
            nn.ConstantPad1d((gap, 0), 0), nn.Conv1d(n, 2 * n, 2, dilation=gap), nn.GLU(1)
        )

    return nn.Sequential(layer(1), layer(2), layer(4)), [torch.randn(BATCH, n, 64)]


@model
def video(n: int) -> Model:
    layers = nn.Conv3d(3, n, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2)
    return nn.Sequential(*layers), [torch.randn(BATCH, 3, 4, 8, 8)]


@model
def pointnet(n: int) -> Model:
    points = nn.Sequential(nn.Conv1d(3, n, 1), nn.ReLU(), nn.Conv1d(n, n, 1))
    return Apply(lambda f, x: f(x).amax(2), points), [torch.randn(BATCH, 3, 128)]


@model
def rnn(n: int) -> Model:
    return last_state(nn.RNN(n, n, batch_first=True), n)


@model
def gru(n: int) -> Model:
    return last_state(nn.GRU(n, n, batch_first=True), n)


@model
def lstm(n: int) -> Model:
    return last_state(nn.LSTM(n, n, batch_first=True), n)


@model
def bidirectional_lstm(n: int) -> Model:
    return last_state(nn.LSTM(n, n, batch_first=True, bidirectional=True), n)
