;; The frame of a test program. A test supplies the body of `run`, and perhaps more items.
;; It reports numbers with $say. Unless it returns an outcome of its own, it is Done with no effects.
;; Memory: 0 results of host calls, 64 the outcome, 128 the number being said, 256 the test's, 4096 the heap.
(module
  (import "flatrun:program/snapshot@0.1.0" "get" (func $get (param i32 i32 i32)))
  (import "flatrun:program/snapshot@0.1.0" "scan" (func $scan (param i32 i32 i32 i32 i32 i32 i32)))
  (import "flatrun:program/snapshot@0.1.0" "cells" (func $cells (param i64 i32 i32)))
  (import "flatrun:program/snapshot@0.1.0" "blob" (func $blob (param i32 i32 i64 i32 i32)))
  (import "wasi:cli/environment@0.2.0" "get-environment" (func $environment (param i32)))
  (import "wasi:cli/environment@0.2.0" "get-arguments" (func $arguments (param i32)))
  (import "wasi:cli/exit@0.2.0" "exit" (func $exit (param i32)))
  (import "wasi:cli/stdin@0.2.0" "get-stdin" (func $stdin (result i32)))
  (import "wasi:cli/stdout@0.2.0" "get-stdout" (func $stdout (result i32)))
  (import "wasi:cli/stderr@0.2.0" "get-stderr" (func $stderr (result i32)))
  (import "wasi:cli/terminal-stdout@0.2.0" "get-terminal-stdout" (func $terminal (param i32)))
  (import "wasi:clocks/monotonic-clock@0.2.3" "now" (func $monotonic (result i64)))
  (import "wasi:clocks/monotonic-clock@0.2.3" "subscribe-duration" (func $after (param i64) (result i32)))
  (import "wasi:clocks/wall-clock@0.2.3" "now" (func $wall (param i32)))
  (import "wasi:filesystem/preopens@0.2.6" "get-directories" (func $directories (param i32)))
  (import "wasi:http/types@0.2.3" "[constructor]fields" (func $headers (result i32)))
  (import "wasi:io/poll@0.2.3" "poll" (func $poll (param i32 i32 i32)))
  (import "wasi:io/poll@0.2.3" "[method]pollable.block" (func $block (param i32)))
  (import "wasi:io/poll@0.2.3" "[method]pollable.ready" (func $ready (param i32) (result i32)))
  (import "wasi:io/streams@0.2.3" "[method]input-stream.blocking-read" (func $read (param i32 i64 i32)))
  (import "wasi:io/streams@0.2.3" "[method]output-stream.write" (func $write (param i32 i32 i32 i32)))
  (import "wasi:io/streams@0.2.3" "[method]output-stream.subscribe" (func $writable (param i32) (result i32)))
  (import "wasi:io/streams@0.2.3" "[resource-drop]output-stream" (func $close (param i32)))
  (import "wasi:random/random@0.2.99" "get-random-bytes" (func $random_bytes (param i64 i32)))
  (import "wasi:random/random@0.2.99" "get-random-u64" (func $random (result i64)))
  (import "wasi:random/random@0.2.99" "added-later" (func $added_later))
  (import "wasi:sockets/tcp-create-socket@0.2.6" "create-tcp-socket" (func $tcp (param i32 i32)))

  (memory (export "memory") 1)
  (global $heap (mut i32) (i32.const 4096))

  (func $alloc (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (local $start i32) (local $pages i32)
    (local.set $start (i32.and (i32.add (global.get $heap) (i32.const 7)) (i32.const -8)))
    (global.set $heap (i32.add (local.get $start) (local.get $size)))
    (local.set $pages (i32.add (i32.shr_u (global.get $heap) (i32.const 16)) (i32.const 1)))
    (if (i32.gt_u (local.get $pages) (memory.size))
      (then (drop (memory.grow (i32.sub (local.get $pages) (memory.size))))))
    (local.get $start))

  (func $print (param $at i32) (param $length i32) (local $stream i32)
    (call $write (local.tee $stream (call $stdout)) (local.get $at) (local.get $length) (i32.const 48))
    (call $close (local.get $stream)))

  ;; Prints a line with the number in decimal.
  (func $say (param $number i64) (local $at i32)
    (i32.store8 (local.tee $at (i32.const 159)) (i32.const 10))
    (loop $digits
      (i64.store8 (local.tee $at (i32.sub (local.get $at) (i32.const 1)))
        (i64.add (i64.const 48) (i64.rem_u (local.get $number) (i64.const 10))))
      (br_if $digits (i64.ne (i64.const 0) (local.tee $number (i64.div_u (local.get $number) (i64.const 10))))))
    (call $print (local.get $at) (i32.sub (i32.const 160) (local.get $at))))

  (func $say32 (param i32) (call $say (i64.extend_i32_u (local.get 0))))

  ;; An outcome whose case is $case and whose payload is a string or a list.
  (func $outcome (param $case i32) (param $at i32) (param $length i32) (result i32)
    (i32.store (i32.const 64) (local.get $case))
    (i32.store (i32.const 68) (local.get $at))
    (i32.store (i32.const 72) (local.get $length))
    (i32.const 64))

  (;ITEMS;)

  (func $run (export "run") (param $env i32) (result i32) (local $n i32)
    (;BODY;)
    (call $outcome (i32.const 0) (i32.const 0) (i32.const 0))))
