"""The choice of a runtime."""

from mmhandlift.deploy.network import ModelFiles, Network


def open_network(files: ModelFiles, device: str, runtime: str | None) -> Network:
    """Make a network ready to run."""
    from mmhandlift.deploy.pytorch import open_pytorch

    return open_pytorch(files, device)
