"""Fetch a released checkpoint or an encoder, where there is a network."""

from oodrepro.config.checkpoints import checkpoint_path, checkpoint_urls
from oodrepro.config.specs import DownloadSpec
from oodrepro.core.addresses import hub_address
from oodrepro.core.errors import UserError
from oodrepro.data.catalogue import OfficialFile
from oodrepro.data.download import DownloadError, download
from oodrepro.workflow.layout import Layout


def run(spec: DownloadSpec, layout: Layout) -> None:
    if hub_address(spec.name):
        import torch

        from oodrepro.adapters.hub.encoder import load_encoder

        load_encoder(spec.name, torch.device("cpu"))
        return
    folder, causes = checkpoint_path(spec.name, layout.data_dir).parent, []
    for url in () if spec.offline else checkpoint_urls(spec.name):
        try:
            download(OfficialFile(url, md5=None), folder)
            return
        except DownloadError as error:
            causes.append(str(error))
    raise UserError(" ".join([*causes, f"Put Lee et al.'s {spec.name} in {folder}."]))
