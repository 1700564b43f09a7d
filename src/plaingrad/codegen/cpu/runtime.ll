; The memory of compiled code, and its way back into Python.
;
; Before the data of each block stands a header. The blocks of one call are linked in a ring with
; the call's frame, so that an error can free them all. Large blocks wait in a pool between calls,
; since fresh pages cost more than most arithmetic. The pool takes no locks, so it survives a fork.

%Header = type { ptr, ptr, i64, i64, ptr }  ; previous, next, references, pooled bytes, start

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @plaingrad_advise(ptr, i64, i32)
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
declare ptr @PyCapsule_GetPointer(ptr, ptr)
declare i64 @llvm.ctlz.i64(i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

@pool = internal global [256 x [32 x ptr]] zeroinitializer
@pooled = internal global i64 0
@colour = internal global i64 0

define internal ptr @field(ptr %data, i64 %index) alwaysinline {
  %header = getelementptr %Header, ptr %data, i64 -1
  %field = getelementptr i64, ptr %header, i64 %index
  ret ptr %field
}

; Sizes are rounded up to an eighth of a power of two, and each such size has its own shelf.
define internal i64 @grain(i64 %bytes) alwaysinline {
  %less = add i64 %bytes, -1
  %zeros = call i64 @llvm.ctlz.i64(i64 %less, i1 false)
  %shift = sub i64 61, %zeros
  ret i64 %shift
}

define internal ptr @shelf(i64 %bytes) alwaysinline {
  %shift = call i64 @grain(i64 %bytes)
  %units = lshr i64 %bytes, %shift
  %row = shl i64 %shift, 2
  %number = add i64 %row, %units
  %shelf = getelementptr [32 x ptr], ptr @pool, i64 %number
  ret ptr %shelf
}

define internal ptr @take(i64 %bytes) {
start:
  %shelf = call ptr @shelf(i64 %bytes)
  br label %look
look:
  %k = phi i64 [0, %start], [%next, %empty]
  %place = getelementptr ptr, ptr %shelf, i64 %k
  %seen = load atomic ptr, ptr %place monotonic, align 8
  %is_empty = icmp eq ptr %seen, null
  br i1 %is_empty, label %empty, label %grab
grab:
  %block = atomicrmw xchg ptr %place, ptr null acquire
  %is_gone = icmp eq ptr %block, null
  br i1 %is_gone, label %empty, label %found
found:
  %0 = atomicrmw sub ptr @pooled, i64 %bytes monotonic
  ret ptr %block
empty:
  %next = add i64 %k, 1
  %more = icmp ult i64 %next, 32
  br i1 %more, label %look, label %fresh
fresh:
  %new = call ptr @malloc(i64 %bytes)
  %is_huge = icmp uge i64 %bytes, 4194304
  %exists = icmp ne ptr %new, null
  %advises = and i1 %is_huge, %exists
  br i1 %advises, label %advise, label %done
advise:
  ; As NumPy does. Small pages would cost a long tape more to fault in than to fill.
  %past = getelementptr i8, ptr %new, i64 65535
  %page = call ptr @llvm.ptrmask.p0.i64(ptr %past, i64 -65536)
  %rest = sub i64 %bytes, 65536
  %1 = call i32 @plaingrad_advise(ptr %page, i64 %rest, i32 14)
  br label %done
done:
  ret ptr %new
}

; The pool holds at most 1 GiB.
define internal void @give_back(ptr %block, i64 %bytes) {
start:
  %shelf = call ptr @shelf(i64 %bytes)
  %before = atomicrmw add ptr @pooled, i64 %bytes monotonic
  %after = add i64 %before, %bytes
  %fits = icmp ule i64 %after, 1073741824
  br i1 %fits, label %look, label %drop
look:
  %k = phi i64 [0, %start], [%next, %taken]
  %place = getelementptr ptr, ptr %shelf, i64 %k
  %attempt = cmpxchg ptr %place, ptr null, ptr %block release monotonic
  %is_placed = extractvalue { ptr, i1 } %attempt, 1
  br i1 %is_placed, label %done, label %taken
taken:
  %next = add i64 %k, 1
  %more = icmp ult i64 %next, 32
  br i1 %more, label %look, label %drop
drop:
  %0 = atomicrmw sub ptr @pooled, i64 %bytes monotonic
  call void @free(ptr %block)
  br label %done
done:
  ret void
}

; Gives data that is aligned to 64 bytes, or null.
define ptr @plaingrad_allocate(ptr %frame, i64 %size) {
start:
  %is_possible = icmp ult i64 %size, 1152921504606846976
  br i1 %is_possible, label %choose, label %failed
choose:
  %is_small = icmp ult i64 %size, 32768
  br i1 %is_small, label %small, label %large
small:
  %padded = add i64 %size, 104
  %plain = call ptr @malloc(i64 %padded)
  br label %allocated
large:
  ; Large blocks start at different places in a page, or they would fight over the cache's sets.
  %roomy = add i64 %size, 4200
  %shift = call i64 @grain(i64 %roomy)
  %mask = shl i64 -1, %shift
  %slack = xor i64 %mask, -1
  %over = add i64 %roomy, %slack
  %rounded = and i64 %over, %mask
  %reused = call ptr @take(i64 %rounded)
  %turn = atomicrmw add ptr @colour, i64 448 monotonic
  %skew = and i64 %turn, 4032
  br label %allocated
allocated:
  %block = phi ptr [%plain, %small], [%reused, %large]
  %bytes = phi i64 [0, %small], [%rounded, %large]
  %gap = phi i64 [0, %small], [%skew, %large]
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %failed, label %link
link:
  %address = ptrtoint ptr %block to i64
  %beyond = add i64 %address, 103
  %aligned = and i64 %beyond, -64
  %skewed = add i64 %aligned, %gap
  %data = inttoptr i64 %skewed to ptr
  %header = call ptr @field(ptr %data, i64 0)
  %frame_next = getelementptr ptr, ptr %frame, i64 1
  %first = load ptr, ptr %frame_next
  %h0 = insertvalue %Header poison, ptr %frame, 0
  %h1 = insertvalue %Header %h0, ptr %first, 1
  %h2 = insertvalue %Header %h1, i64 1, 2
  %h3 = insertvalue %Header %h2, i64 %bytes, 3
  %h4 = insertvalue %Header %h3, ptr %block, 4
  store %Header %h4, ptr %header
  store ptr %header, ptr %first
  store ptr %header, ptr %frame_next
  ret ptr %data
failed:
  ret ptr null
}

define internal void @unlink(ptr %header) {
  %next_field = getelementptr ptr, ptr %header, i64 1
  %previous = load ptr, ptr %header
  %next = load ptr, ptr %next_field
  %previous_next = getelementptr ptr, ptr %previous, i64 1
  store ptr %next, ptr %previous_next
  store ptr %previous, ptr %next
  store ptr %header, ptr %header
  store ptr %header, ptr %next_field
  ret void
}

define internal void @dispose(ptr %header) {
start:
  call void @unlink(ptr %header)
  %whole = load %Header, ptr %header
  %bytes = extractvalue %Header %whole, 3
  %block = extractvalue %Header %whole, 4
  %is_small = icmp eq i64 %bytes, 0
  br i1 %is_small, label %small, label %large
small:
  call void @free(ptr %block)
  ret void
large:
  call void @give_back(ptr %block, i64 %bytes)
  ret void
}

; Changes the count of references, and frees the block when none is left. Null is no block.
define void @plaingrad_count(ptr %data, i64 %change) {
start:
  %is_null = icmp eq ptr %data, null
  br i1 %is_null, label %done, label %count
count:
  %field = call ptr @field(ptr %data, i64 2)
  %before = load i64, ptr %field
  %after = add i64 %before, %change
  store i64 %after, ptr %field
  %is_last = icmp eq i64 %after, 0
  br i1 %is_last, label %last, label %done
last:
  %header = call ptr @field(ptr %data, i64 0)
  call void @dispose(ptr %header)
  br label %done
done:
  ret void
}

define ptr @plaingrad_grow(ptr %frame, ptr %data, i64 %used, i64 %size) {
start:
  %new = call ptr @plaingrad_allocate(ptr %frame, i64 %size)
  %is_null = icmp eq ptr %new, null
  br i1 %is_null, label %done, label %move
move:
  call void @llvm.memcpy.p0.p0.i64(ptr %new, ptr %data, i64 %used, i1 false)
  call void @plaingrad_count(ptr %data, i64 -1)
  br label %done
done:
  ret ptr %new
}

; Ends a call. What is still linked is freed after an error, and otherwise is the results.
define void @plaingrad_leave(ptr %frame, i32 %status) {
start:
  br label %look
look:
  %header = load ptr, ptr %frame
  %is_empty = icmp eq ptr %header, %frame
  br i1 %is_empty, label %done, label %next
next:
  %is_result = icmp eq i32 %status, 0
  br i1 %is_result, label %keep, label %drop
keep:
  call void @unlink(ptr %header)
  br label %look
drop:
  call void @dispose(ptr %header)
  br label %look
done:
  ret void
}

define void @plaingrad_free_capsule(ptr %capsule) {
  %data = call ptr @PyCapsule_GetPointer(ptr %capsule, ptr null)
  call void @plaingrad_count(ptr %data, i64 -1)
  ret void
}

; Calls into Python. They may be made with or without the GIL. Each gives null, or a reference to
; the exception that was raised.

declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyMemoryView_FromMemory(ptr, i64, i32)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare i32 @PyErr_CheckSignals()
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare i32 @PyException_SetTraceback(ptr, ptr)
declare void @Py_DecRef(ptr)
declare i32 @clock()

define internal ptr @take_error() {
start:
  %kind = alloca ptr
  %error = alloca ptr
  %frames = alloca ptr
  call void @PyErr_Fetch(ptr %kind, ptr %error, ptr %frames)
  call void @PyErr_NormalizeException(ptr %kind, ptr %error, ptr %frames)
  %class = load ptr, ptr %kind
  %found = load ptr, ptr %error
  %traceback = load ptr, ptr %frames
  %has_frames = icmp ne ptr %traceback, null
  br i1 %has_frames, label %attach, label %done
attach:
  %0 = call i32 @PyException_SetTraceback(ptr %found, ptr %traceback)
  br label %done
done:
  call void @Py_DecRef(ptr %class)
  call void @Py_DecRef(ptr %traceback)
  ret ptr %found
}

define ptr @plaingrad_call(ptr %function, ptr %data, i64 %size) {
start:
  %argument = alloca ptr
  %state = call i32 @PyGILState_Ensure()
  %view = call ptr @PyMemoryView_FromMemory(ptr %data, i64 %size, i32 512)
  %has_view = icmp ne ptr %view, null
  br i1 %has_view, label %call, label %done
call:
  store ptr %view, ptr %argument
  %result = call ptr @PyObject_Vectorcall(ptr %function, ptr %argument, i64 1, ptr null)
  call void @Py_DecRef(ptr %result)
  call void @Py_DecRef(ptr %view)
  br label %done
done:
  %error = call ptr @take_error()
  call void @PyGILState_Release(i32 %state)
  ret ptr %error
}

; Runs Python's signal handlers, unless that was done less than `ticks` ago. Taking the GIL more
; often would make a long call wait for other threads.
define ptr @plaingrad_poll(ptr %last, i32 %ticks) {
start:
  %now = call i32 @clock()
  %before = load i32, ptr %last
  %passed = sub i32 %now, %before
  %is_due = icmp uge i32 %passed, %ticks
  br i1 %is_due, label %check, label %early
early:
  ret ptr null
check:
  store i32 %now, ptr %last
  %state = call i32 @PyGILState_Ensure()
  %0 = call i32 @PyErr_CheckSignals()
  %error = call ptr @take_error()
  call void @PyGILState_Release(i32 %state)
  ret ptr %error
}
