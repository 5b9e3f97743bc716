#!/bin/bash
# The host's half of a kernel is fitted to the patched code, or the launch fails with a message.
. tests/scripts/exec/lib.sh
lower=(--target sm_80 --lower)

# --lower alone leaves what works as it is.
gives 0 11 --lower -- "${launch[@]}" add.ptx
lacks stderr "patched 1"

# The host sees the ptxVersion of the source.
sed 's/sm_75/sm_90/' add.ptx >newer.ptx
gives 0 '11 90' "${lower[@]}" -- "${launch[@]}" newer.ptx --attribute 5

# Lowered code has no clusters. That matters only to a kernel that looks at them.
kernel sm_90 '' 'mov.u32 %r, %cluster_nctarank; cvt.rn.f32.u32 %v, %r;' >cluster.ptx
gives 0 1 "${lower[@]}" -- "${launch[@]}" cluster.ptx --cluster 1
gives 1 'cuLaunchKernelEx gives 801' "${lower[@]}" -- "${launch[@]}" cluster.ptx --cluster 2 --blocks 2
says "cannot launch 'k' with clusters of several blocks"
says "0 kernels of those ran"
kernel sm_90 '' 'mov.f32 %v, 3.0;' >store.ptx
gives 0 3 "${lower[@]}" -- "${launch[@]}" store.ptx --cluster 2 --blocks 2

gives 0 'cuLaunchKernel gives 1' --launch-bounds k=32 -- "${launch[@]}" add.ptx --threads 64
says "the patched kernel 'k' cannot be launched with 64 threads"

# --dynamic: each launch gets the bytes that moved, even past the default limit.
kernel sm_75 '.shared .align 4 .b8 tile[60000];' \
    'st.volatile.shared.f32 [tile+59996], %v; ld.volatile.shared.f32 %w, [tile+59996]; add.f32 %v, %v, %w;' \
    >static.ptx
gives 0 '20 60000' --dynamic tile -- "${launch[@]}" static.ptx --attribute 1
gives 0 20 --dynamic tile -- "${launch[@]}" static.ptx --node
lacks stderr "now needs"

# Shared memory that no GPU has, in a kernel that reads and writes a variable of its module.
kernel sm_75 '.extern .shared .align 4 .b8 cells[]; .visible .global .f32 step = 1.0;' \
    'ld.global.f32 %w, [step]; st.global.f32 [step], %v;
     mov.u32 %r, cells; mov.u32 %s, %dynamic_smem_size; add.u32 %r, %r, %s;
     st.volatile.shared.f32 [%r+-4], %w; ld.volatile.shared.f32 %w, [%r+-4]; add.f32 %v, %v, %w;' \
    >large.ptx
gives 0 'cuFuncSetAttribute gives 1' -- "${launch[@]}" large.ptx --shared 300000
for way in --by=data --by=library --node; do
    gives 0 '15 10' --lower -- "${launch[@]}" large.ptx --shared 300000 --variable step "$way"
done
gives 0 '15 10' --lower -- "${launch[@]}" large.ptx --shared 1024 --variable step
lacks stderr "patched 1"
sed 's/60000/200000/; s/59996/199996/g; s/sm_75/sm_90a/' static.ptx >huge.ptx
gives 0 20 "${lower[@]}" -- "${launch[@]}" huge.ptx

# Its offsets show that this one cannot fit, which `rewrite` would refuse.
kernel sm_90 '.extern .shared .align 4 .b8 cells[];' \
    'st.volatile.shared.f32 [cells+199996], %v; ld.volatile.shared.f32 %w, [cells+199996]; add.f32 %v, %v, %w;' \
    >offsets.ptx
gives 0 20 "${lower[@]}" -- "${launch[@]}" offsets.ptx --shared 200000

# The linker gets lowered code for a GPU that is not there.
sed 's/sm_75/sm_121/; s/version 8.0/version 8.8/' add.ptx >future.ptx
gives 0 9 --target sm_75 --lower "${subtract[@]}" -- "${launch[@]}" future.ptx --by=link

# A tensor map from the host.
kernel sm_90 '.shared .align 128 .f32 box[4]; .shared .align 8 .b64 full;' \
    'mov.u64 %b, map; cvta.param.u64 %b, %b; mov.u32 %r, 0;
     mbarrier.init.shared.b64 [full], 1; fence.proxy.async;
     cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [box], [%b, {%r}], [full];
     mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
     wait: mbarrier.try_wait.parity.shared.b64 %p, [full], 0; @!%p bra wait;
     ld.shared.f32 %v, [box+8];' ', .param .align 64 .b8 map[128]' >map.ptx
gives 0 30 "${lower[@]}" -- "${launch[@]}" map.ptx --map
