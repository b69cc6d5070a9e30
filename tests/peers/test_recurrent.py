import pytest
import torch
from harness import assert_close, call, compare, run_lua, seeded, state_of
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

KINDS = ["rnn", "lstm", "gru"]


def draw_options(pick, kind):
    """The options that sequences and cells share: ours, then PyTorch's."""
    units, bias = pick.randint(1, 40), pick.random() < 0.7
    ours, theirs = {"units": units, "bias": bias}, {"hidden_size": units, "bias": bias}
    if kind == "rnn":
        ours["activation"] = theirs["nonlinearity"] = pick.choice(["tanh", "relu"])
    return ours, theirs


def run_twin(twin, x, lengths, sequences):
    if lengths is None:
        outputs, state = twin(x)
    else:
        outputs, state = twin(pack_padded_sequence(x, lengths.long(), True, enforce_sorted=False))
        outputs, _ = pad_packed_sequence(outputs, True, total_length=x.shape[1])
    last = state[0] if isinstance(state, tuple) else state
    return outputs if sequences else torch.cat(list(last[-1 - twin.bidirectional :]), -1)


@seeded(8)
@pytest.mark.parametrize("kind", KINDS)
def test_sequence(pick, kind):
    ours, theirs = draw_options(pick, kind)
    batch, steps, width = pick.randint(1, 9), pick.randint(1, 7), pick.randint(1, 20)
    sequences, both, layers = (
        pick.random() < 0.5,
        pick.random() < 0.5,
        pick.randint(1, 2),
    )
    twin = getattr(torch.nn, kind.upper())(
        width, num_layers=layers, bidirectional=both, batch_first=True, **theirs
    )
    inputs = [torch.randn(batch, steps, width)]
    if pick.random() < 0.5:
        dtype = pick.choice([torch.uint8, torch.int32, torch.int64])
        inputs.append(torch.randint(1, steps + 1, (batch,), dtype=dtype))
    compare(
        call(f"nn.{kind}", sequences=sequences, bidirectional=both, layers=layers, **ours),
        twin,
        *inputs,
        forward=lambda twin, x, lengths=None: run_twin(twin, x, lengths, sequences),
        open_axes=pick.choice([(), (2,)]),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_stateful_training_is_truncated_backpropagation(kind):
    twin = getattr(torch.nn, kind.upper())(3, 5, num_layers=2, batch_first=True)
    x, y = torch.randn(3, 4, 6, 3), torch.randn(3, 4, 6, 5)
    source = f"""
        local layer = nn.{kind} {{
          name = "r", units = 5, layers = 2, sequences = true, stateful = true,
        }}
        local model = ml.model {{ input = {{ 6, 3 }}, layer }}
        model:set_weights(given.state)
        model:compile {{ loss = "mse", optimizer = ml.optim.sgd {{ lr = 0.5 }}, batch = 4 }}
        for i = 1, 3 do model:step(given.x[i], given.y[i]) end
        return {{ trained = model:weights() }}
    """
    named = torch.nn.ModuleDict({"r": twin})
    got = run_lua(source, state=state_of(named), x=x, y=y)
    optimizer, state = torch.optim.SGD(twin.parameters(), lr=0.5), None
    for piece, label in zip(x, y, strict=True):
        outputs, state = twin(piece, state)
        state = tuple(part.detach() for part in state) if kind == "lstm" else state.detach()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(outputs, label).backward()
        optimizer.step()
    assert_close(got["trained"], state_of(named))


@seeded(3)
@pytest.mark.parametrize("kind", KINDS)
def test_cell(pick, kind):
    ours, theirs = draw_options(pick, kind)
    batch, width = pick.randint(1, 9), pick.randint(1, 20)
    count = pick.choice([0, 1, 1]) * (2 if kind == "lstm" else 1)
    compare(
        call(f"nn.{kind}_cell", **ours),
        getattr(torch.nn, f"{kind.upper()}Cell")(width, **theirs),
        torch.randn(batch, width),
        *torch.randn(count, batch, ours["units"]),
        forward=lambda twin, x, *state: twin(
            x, state if count == 2 else state[0] if count else None
        ),
    )


def test_zoneout_mixes_old_and_new_states_outside_training():
    def forward(twin, x, h, c):
        next_h, next_c = twin(x, (h, c))
        return torch.lerp(next_h, h, 0.25), torch.lerp(next_c, c, 0.6)

    compare(
        call("nn.zoneout_lstm_cell", units=6, hidden_zoneout=0.25, cell_zoneout=0.6),
        torch.nn.LSTMCell(4, 6),
        torch.randn(3, 4),
        *torch.randn(2, 3, 6),
        forward=forward,
        train=False,
    )
