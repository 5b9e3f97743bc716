; The source of llvm.ptx: llc-19 -march=nvptx64 -mcpu=sm_75 llvm.ll -o -
target triple = "nvptx64-nvidia-cuda"

%range = type { i16, i64 }

define void @fill(i8 signext %step, ptr byval(%range) align 8 %range, float %scale, ptr %out) noinline {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %field = getelementptr %range, ptr %range, i32 0, i32 1
  %first = load i64, ptr %field
  %start = trunc i64 %first to i32
  %stride = sext i8 %step to i32
  %factor = fptosi float %scale to i32
  %offset = mul i32 %thread, %stride
  %sum = add i32 %start, %offset
  %value = mul i32 %sum, %factor
  %slot = getelementptr i32, ptr %out, i32 %thread
  store i32 %value, ptr %slot
  ret void
}

define void @k(ptr %out) {
  %range = alloca %range, align 8
  store %range { i16 1, i64 50 }, ptr %range
  call void @fill(i8 signext -3, ptr byval(%range) align 8 %range, float 2.0, ptr %out)
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

!nvvm.annotations = !{!0, !1}
!0 = !{ptr @fill, !"kernel", i32 1}
!1 = !{ptr @k, !"kernel", i32 1}
