"""The deep decoders of the published Bagged-DIP."""

from torch import nn

WIDTH, GROWTH = 128, 8


def decoders(count: int) -> nn.Module:
    """`count` independent decoders side by side: (1, count·128, s, s) to (1, count, 8s, 8s)."""
    width = count * WIDTH
    layers: list[nn.Module] = []
    for _ in range(3):
        layers += [
            nn.Conv2d(width, width, 3, padding=1, groups=count),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(width, track_running_stats=False),
            nn.Upsample(scale_factor=2, mode="bilinear"),
        ]
    return nn.Sequential(*layers, nn.Conv2d(width, count, 3, padding=1, groups=count), nn.Sigmoid())
