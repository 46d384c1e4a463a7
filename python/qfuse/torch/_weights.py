"""Tells whether a weight has changed, without reading it on each call.

A tensor's version counter misses writes through `.data`, and tensors of inference mode have none. But PyTorch can mark
a storage as copy-on-write, and takes the mark off before it lets anything write. With no other copy alive, it copies
nothing then.
"""

import hashlib
import threading
import weakref
from collections.abc import Hashable

import numpy as np
import torch

# The digest of each storage, as it was when it was marked.
_digests: weakref.WeakKeyDictionary[torch.UntypedStorage, bytes] = weakref.WeakKeyDictionary()
_foreign: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
_lock = threading.Lock()


def _has_aliases(storage: torch.UntypedStorage) -> bool:
    """True if there are more users than one tensor and `storage` itself."""
    return torch._C._storage_Use_Count(storage._cdata) > 2


def _is_read_from_file(storage: torch.UntypedStorage) -> bool:
    """True for a private mapping of a file, in which safetensors leaves a checkpoint."""
    address = storage.data_ptr()
    with open("/proc/self/maps", "rb") as mappings:
        for span, access, _, _, inode, *_ in map(bytes.split, mappings):
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address < end:
                return access.endswith(b"p") and inode != b"0"
    return False


def _mark(tensor: torch.Tensor) -> bool:
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:  # The memory is not from PyTorch's allocator.
        return False
    return True


def _watch(tensor: torch.Tensor) -> bool:
    storage = tensor.untyped_storage()
    # NumPy writes unseen. A storage that it has been given cannot be resized, and its array is an alias.
    if storage in _foreign or (not storage.resizable() and _has_aliases(storage)):
        return False
    if not _mark(tensor):
        if _has_aliases(storage) or not _is_read_from_file(storage):
            _foreign.add(storage)
            return False
        with torch.inference_mode(tensor.is_inference()):
            tensor.data = tensor.detach().clone()
    contents = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    _digests[tensor.untyped_storage()] = hashlib.sha256(np.from_dlpack(contents).data).digest()
    return _mark(tensor)


def get_stamp(tensor: torch.Tensor) -> Hashable | None:
    """Equal stamps mean equal elements. None is for a tensor that may change unseen."""
    if not (torch._C._is_cow_tensor(tensor) and (digest := _digests.get(tensor.untyped_storage()))):
        with _lock:
            if not _watch(tensor):
                return None
            digest = _digests[tensor.untyped_storage()]
    return digest, tensor.storage_offset()
