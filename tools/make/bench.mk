# docs/performance.md says what each benchmark measures.

.PHONY: bench bench-binaries bench-speed bench-cores bench-growth bench-emulator bench-blocks

bench: ## run every benchmark that needs no GPU, one at a time
	@$(MAKE) -s -j1 bench-speed bench-cores bench-binaries bench-growth bench-limits bench-emulator \
		bench-blocks

bench-speed: all python ## speed and memory on three libraries (or on PTX="FILE...")
	@$(PYTHON) -B tools/bench/speed.py $(BUILD)/ptxfix $(BUILD)/bench $(PTX)

bench-cores: $(BUILD)/ptxfix ## one core against all, on cuSPARSE (or on PTX=FILE)
	@$(PYTHON) -B tools/bench/cores.py $< $(BUILD)/bench $(PTX)

bench-binaries: $(BUILD)/ptxfix ## extract and info on cuSPARSE (or LIBRARY=FILE), beside cuobjdump
	@$(PYTHON) -B tools/bench/binaries.py $< $(LIBRARY)

bench-growth: $(BUILD)/ptxfix ## time and memory at ten times the input (ONLY=WORD picks some)
	@$(PYTHON) -B tools/bench/growth.py $< $(ONLY)

bench-lowering: $(BUILD)/ptxfix ## on a GPU, lowered matrix products beside their originals
	@$(PYTHON) -B tools/bench/lowering.py $<

bench-blocks: $(BUILD)/ptxfix ## the CPU device on one core and on several (ONLY="KERNEL..." picks some)
	@$(PYTHON) -B tools/bench/blocks.py $< $(BUILD)/bench $(ONLY)

bench-emulator: $(BUILD)/ptxfix | $(BUILD)/has-bench ## the CPU device beside PoCL and Oclgrind
	@$(PYTHON) -B tools/bench/device.py $<
	@$(PYTHON) -B tools/bench/races.py $<
