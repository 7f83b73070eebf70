"""Both architectures, by name and by configuration."""

from __future__ import annotations

from collections.abc import Mapping

from uie_ros.models import mambara, sarm
from uie_ros.models.network import Config, Network

AnyConfig = sarm.SarmConfig | mambara.MambaraConfig
SIZES: dict[str, Mapping[str, Config]] = {"sarm": sarm.SIZES, "mambara": mambara.SIZES}


def build(config: Config) -> Network:
    """An untrained network."""
    if isinstance(config, mambara.MambaraConfig):
        return mambara.Mambara(config)
    assert isinstance(config, sarm.SarmConfig)
    return sarm.Sarm(config)
