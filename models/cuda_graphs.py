"""Recording CUDA graphs. It cannot run without a GPU, so it holds nothing else."""

import gc
import threading
from collections.abc import Callable

import torch

Work = Callable[[], None]

# During a model swap one thread records while another serves. They take turns, a graph and a batch at a time.
TURN = threading.Lock()


class Recorder:
    """Its graphs share their scratch memory. That is safe in any order of replay, provided that one runs at a
    time, and that each reads and writes only tensors that were made before it and outlive it.
    """

    def __init__(self) -> None:
        gc.collect()  # Else the collector might destroy a dead engine's graph in the middle of a recording.
        # cuDNN's attention builds a plan for each new shape, which is slow. This holds for the whole process.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self._pool = torch.cuda.graph_pool_handle()
        # Not torch's common one: destroying a graph may free the cuBLAS workspace of others on its stream.
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def record(self, work: Work) -> Work:
        """The result queues the same kernels on its caller's stream. `work` may not wait for the GPU."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # Libraries set themselves up on first use, which cannot be recorded.
                work()
        graph = torch.cuda.CUDAGraph()
        # Entering waits for the warm-up. In the default mode, the serving thread could not even allocate.
        with TURN, torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            work()
        return graph.replay
