; The log density as nutpie calls it, with no GIL. `Route` is the record.

; Whether calls must go by way of Python for now, the pinned gradient, the Python function, and
; what stands for a slope of zero.
%Record = type {i64, ptr, ptr, double}

declare i32 @plaingrad_run_pinned(ptr, ptr, ptr, ptr)
declare double @llvm.fabs.f64(double)

; Gives 0, or 1 for a point that is to be rejected.
define i64 @plaingrad_logp(i64 %size, ptr %x, ptr %gradient, ptr %value, ptr %record) {
start:
  %detours = load atomic i64, ptr %record monotonic, align 8
  %is_direct = icmp eq i64 %detours, 0
  br i1 %is_direct, label %direct, label %python
direct:
  %pin_field = getelementptr %Record, ptr %record, i64 0, i32 1
  %pin = load ptr, ptr %pin_field
  %status = call i32 @plaingrad_run_pinned(ptr %pin, ptr %x, ptr %gradient, ptr %value)
  %is_well = icmp eq i32 %status, 0
  br i1 %is_well, label %found, label %python
python:
  %function_field = getelementptr %Record, ptr %record, i64 0, i32 2
  %function = load ptr, ptr %function_field
  call void %function(ptr %x, ptr %gradient, ptr %value)
  br label %found
found:
  %least_field = getelementptr %Record, ptr %record, i64 0, i32 3
  %least = load double, ptr %least_field
  %number = load double, ptr %value
  %magnitude = call double @llvm.fabs.f64(double %number)
  %is_wild = fcmp ueq double %magnitude, 0x7FF0000000000000
  br label %slopes
slopes:
  %k = phi i64 [0, %found], [%next, %slopes]
  %so_far = phi i1 [%is_wild, %found], [%any_wild, %slopes]
  %place = getelementptr double, ptr %gradient, i64 %k
  %slope = load double, ptr %place
  %is_level = fcmp oeq double %slope, 0.0
  %tilted = select i1 %is_level, double %least, double %slope
  store double %tilted, ptr %place
  %steepness = call double @llvm.fabs.f64(double %slope)
  %is_wild_too = fcmp ueq double %steepness, 0x7FF0000000000000
  %any_wild = or i1 %so_far, %is_wild_too
  %next = add i64 %k, 1
  %is_done = icmp eq i64 %next, %size
  br i1 %is_done, label %done, label %slopes
done:
  %verdict = zext i1 %any_wild to i64
  ret i64 %verdict
}
