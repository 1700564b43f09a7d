; A pool of threads that take the chunks of one job at a time.
;
; The thread that launches a job works on it from the first chunk up, and the others from the last
; one down, so each tends to meet the data that it had before. Nobody waits for a thread that has
; not begun: if all are asleep or busy, the launcher does everything.

%Job = type { ptr, ptr, ptr, i64, i64, ptr, ptr }  ; task, its values, records, bytes of each, first failure, interrupt, clock
%Frame = type { ptr, ptr, ptr, i64, i64 }  ; the ring of blocks, job, chunk, whether on the launcher's thread
%Worker = type { i64, ptr }  ; whether it sleeps, the lock that it sleeps on

declare void @plaingrad_leave(ptr, i32)
declare ptr @plaingrad_poll(ptr, i32)
declare i32 @plaingrad_yield()
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)

@job = internal global ptr null, align 128
@unclaimed = internal global i64 0, align 128  ; the first chunk, and in the high half the end
@unfinished = internal global i64 0, align 128
@helpers = internal global i64 0, align 128
@workers = internal global [256 x %Worker] zeroinitializer, align 128

; Gives -1 if none is left.
define internal i64 @claim(i1 %from_front) {
start:
  br label %look
look:
  %both = load atomic i64, ptr @unclaimed monotonic, align 8
  %first = and i64 %both, 4294967295
  %end = lshr i64 %both, 32
  %has_any = icmp ult i64 %first, %end
  br i1 %has_any, label %try, label %none
try:
  %change = select i1 %from_front, i64 1, i64 -4294967296
  %rest = add i64 %both, %change
  %attempt = cmpxchg ptr @unclaimed, i64 %both, i64 %rest acquire monotonic
  %is_ours = extractvalue { i64, i1 } %attempt, 1
  br i1 %is_ours, label %claimed, label %look
claimed:
  %last = sub i64 %end, 1
  %chunk = select i1 %from_front, i64 %first, i64 %last
  ret i64 %chunk
none:
  ret i64 -1
}

; Python would never reach a chunk after one that fails.
define internal i1 @is_needless(ptr %job, i64 %chunk) {
  %field = getelementptr %Job, ptr %job, i64 0, i32 4
  %failure = load atomic i64, ptr %field monotonic, align 8
  %is_later = icmp sgt i64 %chunk, %failure
  ret i1 %is_later
}

; A chunk that fails leaves its status in its record, before the details.
define internal void @run(ptr %job, i64 %chunk, i64 %is_launcher) {
start:
  %frame = alloca %Frame
  %skips = call i1 @is_needless(ptr %job, i64 %chunk)
  br i1 %skips, label %done, label %work
work:
  %f0 = insertvalue %Frame poison, ptr %frame, 0
  %f1 = insertvalue %Frame %f0, ptr %frame, 1
  %f2 = insertvalue %Frame %f1, ptr %job, 2
  %f3 = insertvalue %Frame %f2, i64 %chunk, 3
  %f4 = insertvalue %Frame %f3, i64 %is_launcher, 4
  store %Frame %f4, ptr %frame
  %fixed = load { ptr, ptr, ptr, i64 }, ptr %job
  %task = extractvalue { ptr, ptr, ptr, i64 } %fixed, 0
  %values = extractvalue { ptr, ptr, ptr, i64 } %fixed, 1
  %records = extractvalue { ptr, ptr, ptr, i64 } %fixed, 2
  %bytes = extractvalue { ptr, ptr, ptr, i64 } %fixed, 3
  %offset = mul i64 %chunk, %bytes
  %record = getelementptr i8, ptr %records, i64 %offset
  %status = call i32 %task(ptr %values, i64 %chunk, ptr %frame, ptr %record)
  call void @plaingrad_leave(ptr %frame, i32 1)
  %has_failed = icmp sgt i32 %status, 0
  br i1 %has_failed, label %failed, label %done
failed:
  store i32 %status, ptr %record
  %field = getelementptr %Job, ptr %job, i64 0, i32 4
  %0 = atomicrmw min ptr %field, i64 %chunk monotonic
  br label %done
done:
  ret void
}

; On the launcher's thread. A signal handler that raises makes all chunks needless.
define internal void @answer_signals(ptr %job, i32 %ticks) {
start:
  %interrupt = getelementptr %Job, ptr %job, i64 0, i32 5
  %earlier = load ptr, ptr %interrupt
  %is_first = icmp eq ptr %earlier, null
  br i1 %is_first, label %poll, label %done
poll:
  %clock_field = getelementptr %Job, ptr %job, i64 0, i32 6
  %clock = load ptr, ptr %clock_field
  %error = call ptr @plaingrad_poll(ptr %clock, i32 %ticks)
  %is_quiet = icmp eq ptr %error, null
  br i1 %is_quiet, label %done, label %stop
stop:
  store ptr %error, ptr %interrupt
  %field = getelementptr %Job, ptr %job, i64 0, i32 4
  store atomic i64 -1, ptr %field monotonic, align 8
  br label %done
done:
  ret void
}

; What a long chunk asks from time to time.
define i1 @plaingrad_should_stop(ptr %frame, i32 %ticks) {
start:
  %whole = load %Frame, ptr %frame
  %job = extractvalue %Frame %whole, 2
  %chunk = extractvalue %Frame %whole, 3
  %flag = extractvalue %Frame %whole, 4
  %is_launcher = icmp ne i64 %flag, 0
  br i1 %is_launcher, label %poll, label %look
poll:
  call void @answer_signals(ptr %job, i32 %ticks)
  br label %look
look:
  %stops = call i1 @is_needless(ptr %job, i64 %chunk)
  ret i1 %stops
}

define internal void @wake(i64 %count) {
start:
  br label %next
next:
  %k = phi i64 [0, %start], [%following, %look], [%following, %rouse]
  %following = add i64 %k, 1
  %has_more = icmp slt i64 %k, %count
  br i1 %has_more, label %look, label %done
look:
  %worker = getelementptr %Worker, ptr @workers, i64 %k
  %state = atomicrmw xchg ptr %worker, i64 0 acquire
  %sleeps = icmp ne i64 %state, 0
  br i1 %sleeps, label %rouse, label %next
rouse:
  %lock_field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %lock = load ptr, ptr %lock_field
  call void @PyThread_release_lock(ptr %lock)
  br label %next
done:
  ret void
}

define void @plaingrad_launch(ptr %job, i64 %chunks, i32 %ticks) {
start:
  %helpers = load atomic i64, ptr @helpers monotonic, align 8
  %others = sub i64 %chunks, 1
  %is_fewer = icmp slt i64 %others, %helpers
  %wanted = select i1 %is_fewer, i64 %others, i64 %helpers
  %wants_help = icmp sgt i64 %wanted, 0
  br i1 %wants_help, label %offer, label %alone
offer:
  %attempt = cmpxchg ptr @job, ptr null, ptr %job acquire monotonic
  %has_pool = extractvalue { ptr, i1 } %attempt, 1
  br i1 %has_pool, label %share, label %alone
alone:
  %k = phi i64 [0, %start], [0, %offer], [%following, %one]
  %has_more = icmp slt i64 %k, %chunks
  br i1 %has_more, label %one, label %done
one:
  call void @run(ptr %job, i64 %k, i64 1)
  %following = add i64 %k, 1
  br label %alone
share:
  store atomic i64 %chunks, ptr @unfinished monotonic, align 8
  %all = shl i64 %chunks, 32
  store atomic i64 %all, ptr @unclaimed release, align 8
  call void @wake(i64 %wanted)
  br label %take
take:
  %chunk = call i64 @claim(i1 true)
  %has_chunk = icmp sge i64 %chunk, 0
  br i1 %has_chunk, label %work, label %wait
work:
  call void @run(ptr %job, i64 %chunk, i64 1)
  %0 = atomicrmw sub ptr @unfinished, i64 1 monotonic
  br label %take
wait:
  %turn = phi i64 [1, %take], [%next_turn, %spin], [%next_turn, %give_way]
  %next_turn = add i64 %turn, 1
  %left = load atomic i64, ptr @unfinished acquire, align 8
  %is_over = icmp eq i64 %left, 0
  br i1 %is_over, label %release, label %spin
spin:
  %phase = and i64 %turn, 16383
  %is_long = icmp eq i64 %phase, 0
  br i1 %is_long, label %give_way, label %wait
give_way:
  %1 = call i32 @plaingrad_yield()
  call void @answer_signals(ptr %job, i32 %ticks)
  br label %wait
release:
  store atomic ptr null, ptr @job release, align 8
  br label %done
done:
  ret void
}

; Never returns. After its work a thread stays awake for some 100 microseconds, since the next job
; is often near and waking takes long. Meanwhile it gives way to any other thread, such as BLAS's.
define void @plaingrad_work(i64 %number) {
start:
  %worker = getelementptr %Worker, ptr @workers, i64 %number
  %lock_field = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %lock = call ptr @PyThread_allocate_lock()
  %0 = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  store ptr %lock, ptr %lock_field
  br label %look
look:
  %turn = phi i64 [1, %start], [1, %work], [%next_turn, %spin], [%next_turn, %give_way], [1, %sleep]
  %next_turn = add i64 %turn, 1
  %chunk = call i64 @claim(i1 false)
  %has_chunk = icmp sge i64 %chunk, 0
  br i1 %has_chunk, label %work, label %spin
work:
  %job = load atomic ptr, ptr @job monotonic, align 8
  call void @run(ptr %job, i64 %chunk, i64 0)
  %1 = atomicrmw sub ptr @unfinished, i64 1 release
  br label %look
spin:
  %phase = and i64 %turn, 1023
  %is_long = icmp eq i64 %phase, 0
  br i1 %is_long, label %give_way, label %look
give_way:
  %2 = call i32 @plaingrad_yield()
  %is_tired = icmp ugt i64 %turn, 40000
  br i1 %is_tired, label %sleep, label %look
sleep:
  store atomic i64 1, ptr %worker release, align 8
  %3 = call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %look
}

define void @plaingrad_employ(i64 %helpers) {
  store atomic i64 %helpers, ptr @helpers monotonic, align 8
  ret void
}

; In the child of a fork, where the other threads are gone.
define void @plaingrad_forget_threads() {
  store ptr null, ptr @job
  store i64 0, ptr @unclaimed
  store i64 0, ptr @helpers
  store [256 x %Worker] zeroinitializer, ptr @workers
  ret void
}
