//! Loads foreign code, which is code that the host's operator has not written.

use std::sync::Arc;

use flatrun_kernel::limits::FOREIGN_OUTCOME;

use super::cache::Cache;
use super::instance::{Code, Linked};
use super::world::{PACKAGE, VERSION};
use super::{Loaded, Sandbox, compiler, script};

impl Sandbox {
    /// As `load`, for a component or a core module. A process of its own checks and compiles it.
    pub fn load_foreign_component(&self, bytes: &[u8]) -> Result<Loaded, String> {
        // Its interpreter could be any code, and its top level would run outside the limits of any table.
        if script::Manifest::of(bytes).is_some() {
            return Err(
                "`flatrun build` made it from source files; send one TypeScript or JavaScript source instead"
                    .into(),
            );
        }
        let (engine, cache, digest) =
            (&self.tiers[0].engine, self.foreign_cache(), flatrun_kernel::digest(bytes));
        let cached = cache.get(engine, &digest);
        let is_new = cached.is_none();
        let component = cached.map_or_else(|| compiler::compile(engine, self.tiers.len() > 1, bytes), Ok)?;
        let loaded =
            Loaded::new(&component, digest, false, FOREIGN_OUTCOME).map_err(|why| why.to_string())?;
        if is_new {
            cache.put(&loaded.digest, &component);
        }
        Ok(loaded)
    }

    /// Whether `load_foreign_component` can expect to skip the compile.
    pub fn has_compiled_foreign(&self, digest: &str) -> bool {
        self.foreign_cache().has(digest)
    }

    /// Loads a script and runs none of it. Each run begins with its top level, so it needs no image of its own.
    pub fn load_foreign_script(&self, script: &[u8], digest: String) -> Result<Loaded, String> {
        let linked = self.interpreters.link_without_image(script, &self.tiers[0].engine)?;
        let linked = Arc::new(Linked::new(Code::Script(linked), FOREIGN_OUTCOME));
        Ok(Loaded {
            digest,
            wrapped: false,
            imports: Vec::new(),
            world: format!("{PACKAGE}@{VERSION}"),
            linked,
        })
    }

    /// With a capacity of its own, so that foreign code does not push the config's out.
    fn foreign_cache(&self) -> Cache {
        self.tiers[0].cache.within("foreign")
    }
}

impl Loaded {
    /// The size of a component's machine code and first memory, which may be far more than that of its file.
    pub fn compiled_bytes(&self) -> usize {
        let Code::Component(program, _) = &self.linked.code else { return 0 };
        let image = program.instance_pre().component().image_range();
        image.end.addr() - image.start.addr()
    }

    /// For a foreign script, a program whose runs end after its top level, with no effects.
    pub fn top_level_alone(&self) -> Option<Self> {
        let Code::Script(script) = &self.linked.code else { return None };
        let linked = Arc::new(Linked::new(Code::Script(script.top_level_alone()?), FOREIGN_OUTCOME));
        Some(Self { linked, ..self.clone() })
    }
}
