//! Colors and color pairs.

use super::arguments::{Attributes, COLOR_MASK};
use super::library::{ERR, get_ncurses};
use super::state::{Stage, check_status};
use gantry_runtime::prelude::*;
use std::ffi::c_int;

const MAX_COMPONENT: c_int = 1000;

/// Converts a color number. If `allows_default`, a negative one selects the terminal's default color.
fn parse_color(vm: &Vm, value: Value, allows_default: bool) -> PyResult<c_int> {
    let (color, color_count) = (vm.to_clamped_size(value)?, get_ncurses().COLORS.get());
    match color {
        _ if color >= color_count as isize => {
            Err(vm.value_error(format!("Color number is greater than COLORS-1 ({}).", color_count - 1)))
        }
        ..0 if !allows_default => Err(vm.value_error("Color number is less than 0.")),
        _ => Ok(color.max(-1) as c_int),
    }
}

fn parse_pair_number(vm: &Vm, value: Value) -> PyResult<c_int> {
    match vm.to_clamped_size(value)? {
        ..0 => Err(vm.value_error("Color pair number is less than 0.")),
        number => number.try_into().map_err(|_| raise_pair_out_of_range(vm)),
    }
}

fn raise_pair_out_of_range(vm: &Vm) -> Raised {
    vm.value_error(format!(
        "Color pair number is greater than COLOR_PAIRS-1 ({}).",
        get_ncurses().COLOR_PAIRS.get() - 1
    ))
}

/// Checks the status of a function of `pair_number`. ncurses may accept a few more pairs than `COLOR_PAIRS`.
fn check_pair_status(vm: &Vm, function_name: &str, pair_number: c_int, status: c_int) -> PyResult<()> {
    if status == ERR && pair_number >= get_ncurses().COLOR_PAIRS.get() {
        return Err(raise_pair_out_of_range(vm));
    }
    check_status(vm, function_name, status)
}

fn check_component(vm: &Vm, component: c_int) -> PyResult<c_int> {
    match component {
        0..=MAX_COMPONENT => Ok(component),
        ..0 => Err(vm.value_error("Color component is less than 0")),
        _ => Err(vm.value_error(format!("Color component is greater than {MAX_COMPONENT}"))),
    }
}

pub struct ColorFunctions;

#[py_functions]
impl ColorFunctions {
    /// Enables colors, and defines `COLORS` and `COLOR_PAIRS`.
    fn start_color(vm: &Vm) -> PyResult<()> {
        let ncurses = Stage::Screen.require(vm)?;
        check_status(vm, "start_color", (ncurses.start_color)())?;
        Stage::Colors.mark_reached();
        let module = vm.import("_curses")?;
        vm.set_attr(module, name!("COLORS"), ncurses.COLORS.get().into_value())?;
        vm.set_attr(module, name!("COLOR_PAIRS"), ncurses.COLOR_PAIRS.get().into_value())
    }

    /// Returns whether there can be more than 256 colors and pairs.
    fn has_extended_color_support() -> bool {
        true
    }

    /// Returns the red, green and blue components of `color_number`, each from 0 to 1000.
    fn color_content(vm: &Vm, color_number: Value) -> PyResult<(c_int, c_int, c_int)> {
        let (ncurses, mut red, mut green, mut blue) = (Stage::Colors.require(vm)?, 0, 0, 0);
        let status =
            (ncurses.extended_color_content)(parse_color(vm, color_number, false)?, &mut red, &mut green, &mut blue);
        check_status(vm, "extended_color_content", status).and(Ok((red, green, blue)))
    }

    /// Defines `color_number` by its components `r`, `g` and `b`, each from 0 to 1000.
    fn init_color(vm: &Vm, color_number: Value, r: c_int, g: c_int, b: c_int) -> PyResult<()> {
        let (ncurses, color) = (Stage::Colors.require(vm)?, parse_color(vm, color_number, false)?);
        let (red, green, blue) = (check_component(vm, r)?, check_component(vm, g)?, check_component(vm, b)?);
        check_status(vm, "init_extended_color", (ncurses.init_extended_color)(color, red, green, blue))
    }

    /// Returns the foreground and background colors of `pair_number`.
    fn pair_content(vm: &Vm, pair_number: Value) -> PyResult<(c_int, c_int)> {
        let (ncurses, pair_number) = (Stage::Colors.require(vm)?, parse_pair_number(vm, pair_number)?);
        let (mut foreground, mut background) = (0, 0);
        let status = (ncurses.extended_pair_content)(pair_number, &mut foreground, &mut background);
        check_pair_status(vm, "extended_pair_content", pair_number, status).and(Ok((foreground, background)))
    }

    /// Defines `pair_number` as the foreground color `fg` on the background color `bg`.
    fn init_pair(vm: &Vm, pair_number: Value, fg: Value, bg: Value) -> PyResult<()> {
        let (ncurses, pair_number) = (Stage::Colors.require(vm)?, parse_pair_number(vm, pair_number)?);
        let status = (ncurses.init_extended_pair)(pair_number, parse_color(vm, fg, true)?, parse_color(vm, bg, true)?);
        check_pair_status(vm, "init_extended_pair", pair_number, status)
    }

    /// Returns the attribute that selects `pair_number`.
    fn color_pair(vm: &Vm, pair_number: c_int) -> PyResult<u32> {
        Stage::Colors.require(vm).and(Ok((pair_number as u32) << 8 & COLOR_MASK))
    }

    /// Returns the number of the color pair in `attr`.
    fn pair_number(vm: &Vm, attr: Attributes) -> PyResult<c_int> {
        Stage::Colors.require(vm).and(Ok(attr.get_pair_number().into()))
    }

    /// Makes the color -1 select the terminal's default color.
    fn use_default_colors(vm: &Vm) -> PyResult<()> {
        check_status(vm, "use_default_colors", (Stage::Colors.require(vm)?.use_default_colors)())
    }

    /// Like `use_default_colors`, and also defines pair 0 as `fg` on `bg`.
    fn assume_default_colors(vm: &Vm, fg: c_int, bg: c_int) -> PyResult<()> {
        check_status(vm, "assume_default_colors", (Stage::Colors.require(vm)?.assume_default_colors)(fg, bg))
    }
}
