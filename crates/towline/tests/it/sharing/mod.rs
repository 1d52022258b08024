//! Living beside people, controllers and other tools.

mod adoption;
mod autoscalers;
mod config;
mod conflicts;
mod methods;
mod property;
mod replace;
mod saved;
mod seeding;
mod traps;
