; Watches each access of a kernel. `gpu.py` has the fields of an address, and the faults.
;
; Each byte of the device has a mark: who last used it, and in its three lowest bits how. "Who" is a
; thread and, if the address came from a noalias parameter, that parameter. Within one launch, a
; byte may have several users only if all read it, all are atomic, or all write the same to it.

@allocations = global ptr null
@thread = global i64 0   ; counts on through all launches
@first = global i64 0    ; the count before this launch's first thread, which stands for "several"
@coming = global i64 0   ; what a store is about to write
@fault = global i64 0
@nowhere = internal global i64 0

; Gives the address on the host.
define ptr @touch(ptr %pointer, i64 %size, i64 %align, i64 %kind) {
start:
  %address = ptrtoint ptr %pointer to i64
  %low = sub i64 %align, 1
  %rest = and i64 %address, %low
  %is_aligned = icmp eq i64 %rest, 0
  br i1 %is_aligned, label %aligned, label %failed
aligned:
  %is_device = icmp uge i64 %address, u0x4000000000000000
  %is_null = icmp ult i64 %address, u0x10000
  %is_shared = or i1 %is_device, %is_null
  br i1 %is_shared, label %shared, label %own
own:
  %is_atomic = icmp eq i64 %kind, 4
  br i1 %is_atomic, label %failed, label %as_it_is
as_it_is:
  ret ptr %pointer
shared:
  %offset = and i64 %address, u0xFFFFFFFF
  %high = lshr i64 %address, 32
  %number = and i64 %high, u0xFFFFF
  %table = load ptr, ptr @allocations
  %at = getelementptr {ptr, i64, ptr}, ptr %table, i64 %number
  %entry = load {ptr, i64, ptr}, ptr %at
  %bytes = extractvalue {ptr, i64, ptr} %entry, 0
  %length = extractvalue {ptr, i64, ptr} %entry, 1
  %marks = extractvalue {ptr, i64, ptr} %entry, 2
  %end = add i64 %offset, %size
  %fits = icmp ule i64 %end, %length
  br i1 %fits, label %inside, label %failed
inside:
  %real = getelementptr i8, ptr %bytes, i64 %offset
  %own_marks = getelementptr i64, ptr %marks, i64 %offset
  %top = lshr i64 %address, 52
  %parameter = and i64 %top, 1023
  %thread = load i64, ptr @thread
  %threads_part = shl i64 %thread, 10
  %who = or i64 %threads_part, %parameter
  %first = load i64, ptr @first
  %several = shl i64 %first, 10
  br label %byte
byte:
  %k = phi i64 [0, %inside], [%next, %marked]
  %place = getelementptr i64, ptr %own_marks, i64 %k
  %mark = load i64, ptr %place
  %user = lshr i64 %mark, 3
  %is_new = icmp ult i64 %user, %several
  %marked_kinds = and i64 %mark, 7
  %earlier = select i1 %is_new, i64 0, i64 %marked_kinds
  %kinds = or i64 %earlier, %kind
  %is_again = icmp eq i64 %user, %who
  %is_alone = or i1 %is_new, %is_again
  br i1 %is_alone, label %marked, label %met
met:
  switch i64 %kinds, label %failed [i64 1, label %marked  i64 4, label %marked  i64 2, label %written]
written:
  %old_at = getelementptr i8, ptr %real, i64 %k
  %new_at = getelementptr i8, ptr @coming, i64 %k
  %old = load i8, ptr %old_at
  %new = load i8, ptr %new_at
  %is_same = icmp eq i8 %old, %new
  br i1 %is_same, label %marked, label %failed
marked:
  %users = select i1 %is_alone, i64 %who, i64 %several
  %shifted = shl i64 %users, 3
  %new_mark = or i64 %shifted, %kinds
  store i64 %new_mark, ptr %place
  %next = add i64 %k, 1
  %more = icmp ult i64 %next, %size
  br i1 %more, label %byte, label %done
done:
  ret ptr %real
failed:
  %why = phi i64 [1, %start], [2, %shared], [3, %own], [4, %met], [4, %written]
  store i64 %why, ptr @fault
  ret ptr @nowhere
}
