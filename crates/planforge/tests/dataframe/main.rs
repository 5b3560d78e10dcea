//! The DataFrame API, and the example jobs that are written in it.

mod columns;
mod examples;
mod files;
mod fixture;
mod models;
mod steps;
