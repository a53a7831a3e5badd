"""Slow and obvious versions of both presets, from torch's stock layers, one step at a time."""

import torch
from torch import nn
from torch.nn import functional as F


class ClassicNet(nn.Module):
    """Its state_dict is the layout of rl_a3c_pytorch's .dat files."""

    def __init__(self, actions, hidden=512):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=1)
        self.conv3 = nn.Conv2d(32, 64, 4, padding=1)
        self.conv4 = nn.Conv2d(64, 64, 3, padding=1)
        self.lstm = nn.LSTMCell(1024, hidden)
        self.critic_linear = nn.Linear(hidden, 1)
        self.actor_linear = nn.Linear(hidden, actions)

    def forward(self, frame, state):
        x = torch.as_tensor(frame)[None]
        for conv in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = F.relu(F.max_pool2d(conv(x), 2))
        state = self.lstm(x.reshape(1, -1), state)
        return self.actor_linear(state[0])[0], self.critic_linear(state[0])[0, 0], state


def classic_loss(net, rollout, gamma, tau, entropy_coef, value_coef):
    """For a rollout of one environment."""
    state = tuple(torch.tensor(rollout[name][0]) for name in ("hidden", "cell"))
    steps, values, log_probs, entropies, final_values = len(rollout["action"]), [], [], [], {}
    for t in range(steps + 1):
        logits, value, state = net(
            rollout["observation"][t, 0], None if rollout["episode_start"][t, 0] else state
        )
        values.append(value)
        if t < steps:
            policy = torch.distributions.Categorical(logits=logits)
            log_probs.append(policy.log_prob(torch.tensor(rollout["action"][t, 0])))
            entropies.append(policy.entropy())
            if rollout["truncated"][t, 0]:
                final_values[t] = net(rollout["final_observation"][t, 0], state)[1].item()

    loss, gae = 0, 0.0
    n_step = following = values[-1].item()
    for t in reversed(range(steps)):
        if rollout["terminated"][t, 0] or rollout["truncated"][t, 0]:
            n_step = following = final_values.get(t, 0.0)
            gae = 0.0
        reward = max(-1.0, min(1.0, float(rollout["reward"][t, 0])))
        n_step = reward + gamma * n_step
        gae = reward + gamma * following - values[t].item() + gamma * tau * gae
        following = values[t].item()
        loss = loss - log_probs[t] * gae - entropy_coef * entropies[t]
        loss = loss + value_coef * 0.5 * (n_step - values[t]) ** 2
    return loss


def patch_features(encoder, frames, previous_actions):
    """The `fast` encoder, with real convolutions on whole frames."""
    mean = encoder.mean.view(20, 20, 2, 4, 4).permute(2, 0, 3, 1, 4).reshape(2, 80, 80)
    kernel = encoder.patches.weight.t().reshape(16, 2, 4, 4)
    x = F.relu(F.conv2d((frames - mean) * encoder.scale, kernel, encoder.patches.bias, stride=4))
    kernel = encoder.grid.weight.t().reshape(32, 4, 4, 16).permute(0, 3, 1, 2)
    grid = F.relu(F.layer_norm(F.conv2d(x, kernel, encoder.grid.bias, stride=2), (32, 9, 9)))
    kernel = encoder.scenes.weight.t().reshape(64, 3, 3, 32).permute(0, 3, 1, 2)
    scenes = F.max_pool2d(F.conv2d(grid, kernel, encoder.scenes.bias), 7).flatten(1)
    axis, energy = torch.linspace(-1, 1, 20), x**2
    mass = energy.sum((2, 3)) + 1
    centres = [(energy * place).sum((2, 3)) / mass for place in (axis, axis[:, None])]
    waves = [
        F.normalize(torch.cos((torch.arange(9) + 0.5) * k * torch.pi / 9), dim=0) for k in range(3)
    ]
    layout = [((grid - 0.4) * y[:, None] * x).sum((2, 3)) for y in waves for x in waves]
    total = (
        F.layer_norm(torch.cat(layout, 1), (288,)) @ encoder.from_grid.weight
        + F.layer_norm(scenes, (64,)) @ encoder.from_scenes.weight
        + 2 * torch.cat(centres, 1) @ encoder.from_positions.weight
        + 0.5 * encoder.from_action[previous_actions]
    )
    features = F.relu(encoder.norm(total))
    return features + F.relu(features @ encoder.mix.weight + encoder.mix.bias)
