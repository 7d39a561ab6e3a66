//! How wasmtime is set up.

use std::num::NonZeroUsize;

use wasmtime::{
    Collector, Config, Enabled, Engine, OperatorCost, PoolingAllocationConfig, WasmBacktraceDetails,
    WasmFeatures,
};

use super::memory::TABLE_ELEMENTS;

const MIB: usize = 1 << 20;

/// What one slot of the pool holds. The usual toolchains need one memory and two tables.
const MEMORIES: u32 = 2;
const TABLES: u32 = 4;
const CORE_INSTANCES: u32 = 256;

/// The host unwinds the stack for a throw, so it costs what a WASI call does.
const THROW_FUEL: u8 = 100;

/// Makes runs metered and interruptible, and gives them the same results on every machine.
pub(super) fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .operator_cost(OperatorCost { Throw: THROW_FUEL, ThrowRef: THROW_FUEL, ..OperatorCost::new() })
        .epoch_interruption(true)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .max_wasm_stack(MIB)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(32))
        .generate_address_map(false)
        // An embedder's own use of wasmtime can change the defaults of these.
        .collector(Collector::Copying)
        .concurrency_support(false)
        .wasm_features(WasmFeatures::THREADS, false);
    config
}

/// Fails where the address space cannot be reserved: about 12 GiB a slot.
pub(super) fn pooled(mut config: Config, slots: u32) -> wasmtime::Result<Engine> {
    let slots = slots.max(1);
    // With Linux's pagemap scan, only dirty pages are reset after a run. Without it, all resident memory is.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 8 * MIB } else { MIB / 16 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_core_instances(slots.saturating_mul(CORE_INSTANCES))
        .max_memories_per_module(MEMORIES)
        .max_memories_per_component(MEMORIES)
        // The heap for garbage-collected objects and exceptions takes one more memory.
        .total_memories(slots.saturating_mul(MEMORIES + 1))
        .total_gc_heaps(slots)
        .max_tables_per_module(TABLES)
        .max_tables_per_component(TABLES)
        .total_tables(slots.saturating_mul(TABLES))
        .table_elements(TABLE_ELEMENTS)
        .max_core_instance_size(16 * MIB)
        .max_component_instance_size(16 * MIB)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(resident)
        .pagemap_scan(Enabled::Auto);
    Engine::new(config.allocation_strategy(pool))
}

/// An engine with no pool. It reserves little more than a guest uses, at the price of bounds checks.
pub fn on_demand() -> wasmtime::Result<Engine> {
    Engine::new(&on_demand_config())
}

pub(super) fn on_demand_config() -> Config {
    let mut config = config();
    config.memory_reservation(0).memory_reservation_for_growth(64 << 20).memory_guard_size(64 << 10);
    config
}
