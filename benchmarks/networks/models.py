"""Make a network in PyTorch, with random weights that are the same on every run."""

from operator import attrgetter

import torch
import transformers

from benchmarks.networks.catalog import Network


class Model(torch.nn.Module):
    """A network as a function from one tensor to its last hidden state."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        torch.manual_seed(13)
        model_class = attrgetter(network.model_class)(transformers)
        # Eager attention is products and a softmax, which every exporter can write out.
        config = model_class.config_class(**network.settings, attn_implementation="eager")
        self.body = model_class(config)
        # A decoder with no mask works one out by a cumulative sum, which linalg cannot express.
        self.takes_mask = any(getattr(module, "is_causal", False) for module in self.modules())
        if self.body.main_input_name == "input_ids":
            self.example = torch.randint(config.vocab_size, network.input_shape)
        else:
            self.example = torch.randn(network.input_shape)
        self._vary_constant_parameters()
        self._calibrate_batch_norms()
        self.requires_grad_(False)
        for module in self.modules():
            # torch-mlir cannot import a buffer that is left out of the state dictionary.
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mask = {"attention_mask": torch.ones_like(x)} if self.takes_mask else {}
        return self.body(x, **mask).last_hidden_state

    @torch.no_grad()
    def _vary_constant_parameters(self) -> None:
        """Scales start as all ones and biases as all zeros. A compiler could fold those away, as
        it cannot once they are trained, and a check would not notice one that is left out."""
        for parameter in self.parameters():
            if parameter.min() == parameter.max():
                parameter += 0.02 * torch.randn_like(parameter)

    def _calibrate_batch_norms(self) -> None:
        """Give each batch norm the statistics of the example, as training would.

        Otherwise activations shrink or grow with each layer. Subnormal numbers would then distort
        the times, and a result of zeros would pass any check.
        """
        self.eval()
        norms = [module for module in self.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        for norm in norms:
            torch.nn.init.uniform_(norm.weight, 0.5, 1)
            torch.nn.init.normal_(norm.bias, std=0.2)
            norm.momentum = 1.0
            norm.train()
        if norms:
            with torch.no_grad():
                self(self.example)
        self.eval()
