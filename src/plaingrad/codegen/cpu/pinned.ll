; Runs a gradient's kernel with no Python in between. `Pinned` fills in the record.

; The kernel, its slots and their bytes; the places there of the vector, the value and the gradient;
; and the Python function that is shown a failure.
%Pin = type {ptr, ptr, i64, i64, i64, i64, ptr}
; A result's slots: its data and block, and then its offset, length and stride, 16 bytes apart.
%Vector = type {ptr, ptr, i64, i64, i64, i64, i64}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @plaingrad_count(ptr, i64)
declare ptr @plaingrad_call(ptr, ptr, i64)

; Gives the kernel's status. Unless that is 0, it has stored nothing.
define i32 @plaingrad_run_pinned(ptr %pin, ptr %x, ptr %gradient, ptr %value) {
start:
  %record = load %Pin, ptr %pin
  %kernel = extractvalue %Pin %record, 0
  %filled = extractvalue %Pin %record, 1
  %size = extractvalue %Pin %record, 2
  %x_at = extractvalue %Pin %record, 3
  %with_status = add i64 %size, 4
  %slots = alloca i8, i64 %with_status, align 16
  call void @llvm.memcpy.p0.p0.i64(ptr %slots, ptr %filled, i64 %size, i1 false)
  %x_slot = getelementptr i8, ptr %slots, i64 %x_at
  store ptr %x, ptr %x_slot
  %status = call i32 %kernel(ptr %slots)
  %is_well = icmp eq i32 %status, 0
  br i1 %is_well, label %results, label %failed
failed:
  %status_slot = getelementptr i8, ptr %slots, i64 %size
  store i32 %status, ptr %status_slot
  %on_failure = extractvalue %Pin %record, 6
  %ignored = call ptr @plaingrad_call(ptr %on_failure, ptr %slots, i64 %with_status)
  ret i32 %status
results:
  %value_at = extractvalue %Pin %record, 4
  %value_slot = getelementptr i8, ptr %slots, i64 %value_at
  %number = load double, ptr %value_slot
  store double %number, ptr %value
  %gradient_at = extractvalue %Pin %record, 5
  %gradient_slot = getelementptr i8, ptr %slots, i64 %gradient_at
  %vector = load %Vector, ptr %gradient_slot
  %data = extractvalue %Vector %vector, 0
  %block = extractvalue %Vector %vector, 1
  %offset = extractvalue %Vector %vector, 2
  %length = extractvalue %Vector %vector, 4
  %stride = extractvalue %Vector %vector, 6
  br label %look
look:
  %k = phi i64 [0, %results], [%next, %copy]
  %at = phi i64 [%offset, %results], [%next_at, %copy]
  %is_done = icmp sge i64 %k, %length
  br i1 %is_done, label %done, label %copy
copy:
  %source = getelementptr i8, ptr %data, i64 %at
  %target = getelementptr double, ptr %gradient, i64 %k
  %slope = load double, ptr %source, align 1
  store double %slope, ptr %target
  %next = add i64 %k, 1
  %next_at = add i64 %at, %stride
  br label %look
done:
  call void @plaingrad_count(ptr %block, i64 -1)
  ret i32 0
}
