# `make test` needs a GPU. `ptxfix exec --device cpu --races -- make test` does not.
NVCC ?= nvcc
NVCCFLAGS ?= -arch=sm_80 -lineinfo

test: test_histogram
	./test_histogram

test_histogram: test_histogram.cu histogram.cuh
	$(NVCC) $(NVCCFLAGS) -o $@ $<

.PHONY: test
