//! Views of memory with any PEP 3118 format, shape, strides and suboffsets.

use super::{EXPLICITLY_NATIVE, MAX_DIMENSIONS, MemoryView};
use crate::ByteArrayStore;
use crate::prelude::*;
use crate::types::buffer::{BufferExport, ItemType};

/// One dimension of a view.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Axis {
    pub count: usize,
    pub stride: isize,
    /// If not negative, each element is a pointer, and the data is this many bytes after its target.
    pub suboffset: isize,
}

pub(super) type Axes = smallvec::SmallVec<Axis, 4>;
pub(super) type Indices = smallvec::SmallVec<usize, 4>;

impl Axis {
    #[inline(always)]
    pub(super) fn new(count: usize, stride: isize) -> Axis {
        Axis { count, stride, suboffset: -1 }
    }

    pub(super) fn is_indirect(&self) -> bool {
        self.suboffset >= 0
    }

    /// Returns the address of the data at `index`, for a dimension of an unreleased view that starts at `start`.
    #[inline(always)]
    pub(super) fn locate(&self, start: *mut u8, index: usize) -> *mut u8 {
        let element = start.wrapping_offset((index as isize).wrapping_mul(self.stride));
        if !self.is_indirect() {
            return element;
        }
        // SAFETY: callers pass an `index` below `count`, and the exporter declared each element to be a pointer.
        unsafe { element.cast::<*mut u8>().read_unaligned() }.wrapping_offset(self.suboffset)
    }
}

/// An exporter's description of its memory.
pub struct BufferLayout<'a> {
    /// The format of one item.
    pub format: &'a str,
    pub item_size: usize,
    pub shape: &'a [usize],
    /// The distance in bytes between items along each dimension. `None` means C-contiguous.
    pub strides: Option<&'a [isize]>,
    pub read_only: bool,
}

/// The part of a view's layout that a one-dimensional view of a native item type does not need.
#[heap_object]
pub(super) struct LayoutExtension {
    header: Header,
    /// One `Axis` for each dimension, unless the view is flat.
    pub axes: Option<Gc<ByteArrayStore>>,
    /// The format and the item size, if the item type is `Opaque`.
    pub opaque_format: Option<(Gc<Str>, usize)>,
}

impl LayoutExtension {
    /// Returns `None` if there is nothing to store.
    pub fn new(axes: Option<Gc<ByteArrayStore>>, opaque_format: Option<(Gc<Str>, usize)>) -> Option<Gc<Self>> {
        (axes.is_some() || opaque_format.is_some())
            .then(|| LayoutExtension { header: Header::new(), axes, opaque_format }.alloc())
    }
}

/// Returns the item type and the format code of `format`, if it is one native type code with an optional `@` prefix.
pub(super) fn parse_native_format(format: &[u8]) -> Option<(ItemType, u8)> {
    match *format {
        [format_char] => Some((ItemType::from_code(format_char)?, format_char)),
        [b'@', format_char] => Some((ItemType::from_code(format_char)?, format_char | EXPLICITLY_NATIVE)),
        _ => None,
    }
}

impl MemoryView {
    /// Creates a view whose first item is at `data`.
    ///
    /// # Safety
    /// Every item that `layout` describes must stay valid, and writable unless it is read-only, while `buffer_export`
    /// is alive.
    pub unsafe fn from_layout(
        vm: &Vm,
        buffer_export: Gc<BufferExport>,
        data: *mut u8,
        layout: &BufferLayout,
    ) -> PyResult<Gc<Self>> {
        // SAFETY: the caller's guarantee is the same.
        unsafe { MemoryView::from_indirect_layout(vm, buffer_export, data, layout, &[]) }
    }

    /// Like `from_layout`, with the `Axis::suboffset` of each dimension in `suboffsets`, which may be empty.
    ///
    /// # Safety
    /// As for `from_layout`. The pointers that lead to the items must stay valid too.
    pub unsafe fn from_indirect_layout(
        vm: &Vm,
        buffer_export: Gc<BufferExport>,
        data: *mut u8,
        layout: &BufferLayout,
        suboffsets: &[isize],
    ) -> PyResult<Gc<Self>> {
        if layout.shape.len() > MAX_DIMENSIONS {
            return Err(vm.value_error(format!("memoryview: number of dimensions must not exceed {MAX_DIMENSIONS}")));
        }
        let (mut axes, mut contiguous_stride) = (Axes::new(), layout.item_size as isize);
        for (dimension, &count) in layout.shape.iter().enumerate().rev() {
            let stride = layout.strides.map_or(contiguous_stride, |strides| strides[dimension]);
            axes.push(Axis { count, stride, suboffset: suboffsets.get(dimension).copied().unwrap_or(-1) });
            contiguous_stride = contiguous_stride.wrapping_mul(count as isize);
        }
        axes.reverse();
        let native_format =
            parse_native_format(layout.format.as_bytes()).filter(|(item_type, _)| item_type.size() == layout.item_size);
        let (item_type, format_code) = native_format.unwrap_or((ItemType::Opaque, 0));
        let opaque_format = native_format.is_none().then(|| (Str::new(layout.format), layout.item_size));
        let view = MemoryView {
            header: Header::new(),
            // A slice cannot be null, even if it is empty.
            data: if data.is_null() { std::ptr::dangling_mut() } else { data },
            count: Cell::new(0),
            stride: 0,
            buffer_export: Field::new(Some(buffer_export.add_view())),
            extension: LayoutExtension::new(None, opaque_format),
            hash: Cell::new(0),
            borrow_count: Cell::new(0),
            item_type,
            read_only: layout.read_only,
            format_code,
            ndim: 1,
        };
        Ok(view.with_axes(&axes).alloc())
    }

    #[inline(always)]
    pub(super) fn get_opaque_format(&self) -> Option<(Gc<Str>, usize)> {
        self.extension.filter(|_| self.item_type == ItemType::Opaque)?.opaque_format
    }

    /// Returns the size of one item in bytes.
    #[inline(always)]
    pub fn item_size(&self) -> usize {
        self.get_opaque_format().map_or(self.item_type.size(), |(_, item_size)| item_size)
    }

    /// Returns the address of the item at `indices`, which must be within the shape of an unreleased view.
    #[inline]
    pub(super) fn locate_item(&self, axes: &[Axis], indices: &[usize]) -> *mut u8 {
        axes.iter().zip(indices).fold(self.data, |address, (axis, &index)| axis.locate(address, index))
    }

    /// Yields each item's address, in Fortran or C order. The view must stay unreleased.
    pub(super) fn iter_item_addresses(&self, is_fortran: bool) -> impl Iterator<Item = *mut u8> {
        let axes = self.get_axes();
        let mut indices: Indices = axes.iter().map(|_| 0).collect();
        (0..self.count_items_of_all_axes()).map(move |_| {
            let address = self.locate_item(&axes, &indices);
            for position in 0..axes.len() {
                let dimension = if is_fortran { position } else { axes.len() - 1 - position };
                indices[dimension] += 1;
                if indices[dimension] < axes[dimension].count {
                    break;
                }
                indices[dimension] = 0;
            }
            address
        })
    }

    /// Returns the address of the first item.
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }
}
