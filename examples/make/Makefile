# Repairs a compiler's PTX as a build step, and links a host program with the library.

PTXFIX ?= ptxfix

all: reverse.fixed.ptx inline-address

%.fixed.ptx: %.ptx repairs.txt
	$(PTXFIX) rewrite @repairs.txt $< -o $@

inline-address: inline-address.c
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $$(pkg-config --cflags --libs ptxfix)

verify: reverse.fixed.ptx
	$(PTXFIX) run $< --block 4 --shared-bytes 16 --arg u32:4=iota --expect 0=3,2,1,0

clean:
	rm -f reverse.fixed.ptx inline-address

.PHONY: all verify clean
