# Compiler output that ptxas refuses, taken through the three main passes and run.

DEMO_INPUT := examples/demo/demo.ptx
DEMO_REPAIRS := --shared tile --entry-calls clone
DEMO_ADDRESS := --address weights=0x7f0000000000

.PHONY: demo

# It builds everything, since the README goes on from here to commands such as exec.
demo: $(BUILD)/ptxfix all | $(BUILD)/has-ptxas ## repair compiler output, assemble it, run it and verify it
	@printf '\n== 1. What is wrong with what clang made of examples/demo/demo.c\n'
	$< check $(DEMO_INPUT) || test $$? = 1
	@printf '\n== 2. The repair\n'
	$< rewrite $(DEMO_INPUT) $(DEMO_REPAIRS) $(DEMO_ADDRESS) --diff
	@printf '\n== 3. ptxas accepts it\n'
	$< assemble $(DEMO_INPUT) $(DEMO_REPAIRS) $(DEMO_ADDRESS) -o $(BUILD)/demo.cubin
	@printf '\n== 4. It gives the right answer, with the address of a real buffer for weights\n'
	$< run $(DEMO_INPUT) $(DEMO_REPAIRS) --bind weights=u32:8=iota \
	    --device auto --kernel weigh_and_reverse --block 8 --shared-bytes 32 \
	    --arg u32:8=10 --print 0 --expect 0=70,60,50,40,30,20,10,0
