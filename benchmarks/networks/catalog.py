"""The networks, as plain data: classes of `transformers`, their settings and an input's shape."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Network:
    """`tuned_on` says that tdx's passes were developed while this network was being timed.

    The others are held out, to show what a user can expect of a new network. One that comes to
    guide a change to the passes must be marked, and another added.
    """

    name: str
    model_class: str
    input_shape: tuple[int, ...]
    settings: Mapping[str, object] = field(default_factory=dict[str, object])
    tuned_on: bool = True


def _encoder(layers: int, width: int, heads: int) -> dict[str, object]:
    return {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}


_IMAGE = (1, 3, 224, 224)

_NETWORKS = (
    Network(
        "resnet18",
        "ResNetModel",
        _IMAGE,
        {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512], "layer_type": "basic"},
    ),
    Network("resnet50", "ResNetModel", _IMAGE),
    Network("mobilenet_v2", "MobileNetV2Model", _IMAGE, {"tf_padding": False}),
    Network("bert", "BertModel", (1, 128), _encoder(6, 384, 12) | {"intermediate_size": 1536}),
    Network("vit", "Dinov2Model", _IMAGE, _encoder(12, 384, 6) | {"patch_size": 14}),
    Network("gpt2", "GPT2Model", (1, 32), {"n_layer": 6, "use_cache": False}),
    Network("whisper_encoder", "models.whisper.modeling_whisper.WhisperEncoder", (1, 80, 3000)),
    Network(
        "qwen2",
        "Qwen2Model",
        (1, 96),
        _encoder(4, 896, 14)
        | {"num_key_value_heads": 2, "intermediate_size": 2432}
        | {"vocab_size": 8000, "use_cache": False},
        tuned_on=False,
    ),
    Network(
        "efficientnet_b0",
        "EfficientNetModel",
        (2, 3, 192, 192),
        {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280},
        tuned_on=False,
    ),
    Network("t5_encoder", "T5EncoderModel", (2, 80), {"vocab_size": 8000}, tuned_on=False),
)
NETWORKS = {network.name: network for network in _NETWORKS}
