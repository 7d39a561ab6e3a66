//! Takes the place of `js-sys`, whose imports only a JavaScript host can satisfy.
//!
//! oxc reads a browser's clock through it for a browserslist query, and the bundler makes no such query.

pub enum Date {}

impl Date {
    pub fn now() -> f64 {
        unreachable!("the bundler has no clock")
    }

    pub fn new_0() -> Self {
        unreachable!("the bundler has no clock")
    }

    pub fn set_time(&self, _: f64) -> f64 {
        match *self {}
    }

    pub fn get_full_year(&self) -> u32 {
        match *self {}
    }

    pub fn get_month(&self) -> u32 {
        match *self {}
    }

    pub fn set_full_year_with_month(&self, _: u32, _: i32) -> f64 {
        match *self {}
    }
}
