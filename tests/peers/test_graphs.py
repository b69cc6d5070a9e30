"""Models that are more than a chain of built-in layers."""

import torch
from harness import Pair, compare, seeded
from torch import nn
from torch.nn import functional


def modules(**named):
    return nn.ModuleDict(named)


@seeded(3)
def test_a_layer_used_three_times(pick):
    width = pick.randint(2, 33)
    compare(
        f"""function(x)
          local fc = nn.linear {{ name = "fc", units = {width} }}
          return fc(fc(x):tanh()) * fc(x * 2)
        end""",
        modules(fc=nn.Linear(width, width)),
        torch.randn(5, width),
        forward=lambda m, x: m.fc(m.fc(x).tanh()) * m.fc(x * 2),
    )


@seeded(3)
def test_siamese_towers_share_weights_and_statistics(pick):
    channels, filters = pick.randint(1, 9), pick.randint(2, 19)
    twin = modules(conv=nn.Conv2d(channels, filters, 3), bn=nn.BatchNorm2d(filters))
    compare(
        f"""function(a, b)
          local tower = ml.model {{
            input = {{ {channels}, 6, 7 }},
            nn.conv2d {{ name = "conv", filters = {filters}, kernel = 3 }},
            nn.batch_norm {{ name = "bn" }},
            nn.relu(),
          }}
          return tower(a) - tower(b)
        end""",
        twin,
        torch.randn(3, channels, 6, 7),
        torch.randn(3, channels, 6, 7),
        forward=lambda m, a, b: m.bn(m.conv(a)).relu() - m.bn(m.conv(b)).relu(),
    )


def test_an_embedding_tied_to_the_output():
    compare(
        """function(ids)
          local words = nn.embedding { name = "words", vocab = 11, units = 6 }
          local x = words(ids):tanh()
          return ml.linear(x, words:weight "weight")
        end""",
        modules(words=nn.Embedding(11, 6)),
        torch.randint(11, (3, 5)),
        forward=lambda m, ids: functional.linear(m.words(ids).tanh(), m.words.weight),
    )


def test_a_frozen_batch_norm_uses_its_stored_statistics():
    twin = modules(conv=nn.Conv2d(3, 5, 3), bn=nn.BatchNorm2d(5).requires_grad_(False))
    compare(
        """function(x)
          x = nn.conv2d { name = "conv", filters = 5, kernel = 3 }(x)
          return nn.batch_norm { name = "bn", trainable = false }(x)
        end""",
        twin,
        torch.randn(4, 3, 5, 6),
        forward=lambda m, x: m.bn.eval()(m.conv(x)),
    )


def test_detach_stops_one_path():
    compare(
        """function(x)
          local y = nn.linear { name = "fc", units = 4 }(x)
          return y * y:detach():sigmoid()
        end""",
        modules(fc=nn.Linear(6, 4)),
        torch.randn(5, 6),
        forward=lambda m, x: m.fc(x) * m.fc(x).detach().sigmoid(),
    )


TWO_HEADS = """function(x, ids)
  x = ml.concat({ x, nn.embedding { name = "ids", vocab = 9, units = 3 }(ids) }, 2):tanh()
  return nn.linear { name = "kind", units = 4 }(x), nn.linear { name = "value", units = 2 }(x)
end"""


def two_heads(m, x, ids):
    x = torch.cat([x, m.ids(ids)], 1).tanh()
    return m.kind(x), m.value(x)


def compare_two_heads(loss, labels, **how):
    twin = modules(ids=nn.Embedding(9, 3), value=nn.Linear(8, 2), kind=nn.Linear(8, 4))
    inputs = torch.randn(7, 5), torch.randint(9, (7,))
    compare(TWO_HEADS, twin, *inputs, forward=two_heads, labels=labels, loss=loss, **how)


def test_one_loss_serves_every_output():
    loss = Pair('"l1"', lambda a, b, y, z: functional.l1_loss(a, y) + functional.l1_loss(b, z))
    compare_two_heads(loss, [torch.randn(7, 4), torch.randn(7, 2)])


def test_weighted_losses():
    compare_two_heads(
        Pair(
            "{ ml.loss.cross_entropy { weight = 0.3 }, ml.loss.mse { weight = 2 } }",
            lambda a, b, y, z: 0.3 * functional.cross_entropy(a, y) + 2 * functional.mse_loss(b, z),
        ),
        [torch.randint(4, (7,)), torch.randn(7, 2)],
    )


def test_sample_weights_scale_each_samples_terms():
    weights = torch.rand(7) * 2
    weights[2] = 0

    def loss(a, b, y, z):
        terms = functional.cross_entropy(a, y, reduction="none") + ((b - z) ** 2).mean(1)
        return (terms * weights).mean()

    labels = [torch.randint(4, (7,)), torch.randn(7, 2)]
    compare_two_heads(Pair('{ "cross_entropy", "mse" }', loss), labels, sample_weights=weights)


@seeded(2)
def test_a_lua_loss(pick):
    reduction = pick.choice(["", ":mean()"])
    loss = Pair(
        f"function(output, label) return (((output - label) ^ 2 + 1):log()){reduction} end",
        lambda output, label: ((output - label) ** 2 + 1).log().mean(),
    )
    compare("nn.linear { units = 3 }", nn.Linear(6, 3), torch.randn(5, 6), loss=loss)


def test_a_lua_loss_over_two_outputs():
    loss = Pair(
        "function(o, y) return (o[1] - y[1]):abs():sum(2) * (o[2] * y[2]):sum(2):sigmoid() end",
        lambda a, b, y, z: ((a - y).abs().sum(1) * (b * z).sum(1).sigmoid()).mean(),
    )
    compare_two_heads(loss, [torch.randn(7, 4), torch.randn(7, 2)])


@seeded(3)
def test_a_defined_layer_with_weights(pick):
    width, units = pick.randint(1, 30), pick.randint(1, 30)
    twin = nn.ParameterDict({name: torch.randn(units, width) / width for name in ("gate", "up")})
    compare(
        f"""nn.define {{
          name = "gated",
          options = {{ units = {{ "integer", required = true }} }},
          forward = function(self, x)
            local shape = {{ self.units, x:size(-1) }}
            local gate = ml.linear(x, self:weight("gate", shape)):silu()
            return gate * ml.linear(x, self:weight("up", shape))
          end,
        }} {{ units = {units} }}""",
        twin,
        torch.randn(3, pick.randint(1, 7), width),
        forward=lambda m, x: functional.silu(x @ m["gate"].T) * (x @ m["up"].T),
        open_axes=[2],
    )


def test_a_defined_layer_of_layers_used_twice():
    def block(m, x):
        return x + m.fc(m.norm(x)).relu()

    compare(
        """function(x)
          local block = nn.define {
            name = "residual",
            forward = function(_, y)
              local normal = nn.layer_norm { name = "norm" }(y)
              return y + nn.linear { name = "fc", units = y:size(-1) }(normal):relu()
            end,
          } { name = "block" }
          return block(block(x))
        end""",
        modules(norm=nn.LayerNorm(9), fc=nn.Linear(9, 9)),
        torch.randn(4, 9),
        forward=lambda m, x: block(m, block(m, x)),
    )
