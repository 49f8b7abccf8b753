//! How the C calling convention passes a value, as plain data.

/// A C scalar type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Pointer,
    F32,
    F64,
    LongDouble,
    ComplexF32,
    ComplexF64,
    ComplexLongDouble,
}

impl Scalar {
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Scalar::I8 | Scalar::U8 => 1,
            Scalar::I16 | Scalar::U16 => 2,
            Scalar::I32 | Scalar::U32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::U64 | Scalar::Pointer | Scalar::F64 | Scalar::ComplexF32 => 8,
            Scalar::LongDouble | Scalar::ComplexF64 => 16,
            Scalar::ComplexLongDouble => 32,
        }
    }

    /// Returns the type of the real and imaginary parts of a complex type. Returns any other type unchanged.
    #[inline]
    pub fn get_component(self) -> Scalar {
        match self {
            Scalar::ComplexF32 => Scalar::F32,
            Scalar::ComplexF64 => Scalar::F64,
            Scalar::ComplexLongDouble => Scalar::LongDouble,
            _ => self,
        }
    }

    pub fn alignment(self) -> usize {
        self.get_component().size()
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self < Scalar::Pointer
    }

    pub fn is_floating_point(self) -> bool {
        self > Scalar::Pointer
    }

    /// Extends the low `bit_count` bits of `word` to 64 bits, with the sign if this type is signed.
    #[inline]
    pub fn extend_bits(self, word: u64, bit_count: u32) -> u64 {
        let shift = u64::BITS - bit_count;
        match self {
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => ((word << shift) as i64 >> shift) as u64,
            _ => word << shift >> shift,
        }
    }
}

/// The type of an argument or a result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AbiType {
    Void,
    Scalar(Scalar),
    /// A structure or a union, reduced to the scalars that occupy its registers. If there are none, it is passed in
    /// memory on x86-64. On aarch64 it is then passed in integer registers or by reference, according to its size.
    Aggregate {
        size: usize,
        alignment: u16,
        members: [Option<Scalar>; MAX_MEMBER_COUNT],
    },
}

const MAX_MEMBER_COUNT: usize = 4;
/// The size of four `long double`s, the largest aggregate that is passed in registers.
const MAX_REGISTER_AGGREGATE_SIZE: usize = 64;

/// The real scalars in a type, each with its offset. Those of large types are omitted, since the ABI ignores them.
#[derive(Clone, Default)]
pub struct FlatLayout(Vec<(usize, Scalar)>);

impl FlatLayout {
    pub fn from_scalar(scalar: Scalar) -> FlatLayout {
        let component = scalar.get_component();
        FlatLayout((0..scalar.size()).step_by(component.size()).map(|offset| (offset, component)).collect())
    }

    pub fn add_member(&mut self, member_offset: usize, member: &FlatLayout) {
        if member_offset < MAX_REGISTER_AGGREGATE_SIZE {
            self.0.extend(member.0.iter().map(|&(offset, scalar)| (member_offset + offset, scalar)));
            self.0.sort_unstable();
            self.0.dedup();
        }
    }

    pub fn repeat(&self, item_size: usize, item_count: usize) -> FlatLayout {
        let mut layout = FlatLayout::default();
        if item_size * item_count <= MAX_REGISTER_AGGREGATE_SIZE && item_size > 0 {
            (0..item_count).for_each(|index| layout.add_member(index * item_size, self));
        }
        layout
    }

    /// Returns how a structure or union with this layout is passed.
    pub fn classify(&self, size: usize, alignment: usize) -> AbiType {
        let is_x86_64 = cfg!(target_arch = "x86_64");
        if is_x86_64 && size == 16 && self.0 == [(0, Scalar::LongDouble)] {
            return AbiType::Scalar(Scalar::LongDouble);
        }
        let members = if is_x86_64 { self.classify_eightbytes(size) } else { self.classify_homogeneous(size) };
        AbiType::Aggregate { size, alignment: alignment.clamp(1, 1 << 15) as u16, members: members.unwrap_or_default() }
    }

    /// Applies the System V rule: each eight bytes of a small aggregate use an integer or a floating-point register.
    fn classify_eightbytes(&self, size: usize) -> Option<[Option<Scalar>; MAX_MEMBER_COUNT]> {
        let needs_memory =
            |&(offset, scalar): &(usize, Scalar)| scalar == Scalar::LongDouble || !offset.is_multiple_of(scalar.size());
        let classify_eightbyte = |index: usize| {
            let scalars = self.0.iter().filter(|(offset, _)| offset / 8 == index);
            scalars.map(|(_, scalar)| if scalar.is_floating_point() { Scalar::F64 } else { Scalar::U64 }).min()
        };
        (size <= 16 && !self.0.iter().any(needs_memory)).then(|| std::array::from_fn(classify_eightbyte))
    }

    /// Applies the AAPCS64 rule: up to four floating-point members of one type use floating-point registers.
    fn classify_homogeneous(&self, size: usize) -> Option<[Option<Scalar>; MAX_MEMBER_COUNT]> {
        let (scalar, count) = (self.0.first()?.1, self.0.len());
        let is_homogeneous = self.0.iter().copied().eq((0..count).map(|index| (index * scalar.size(), scalar)));
        (is_homogeneous && scalar.is_floating_point() && count <= MAX_MEMBER_COUNT && size == count * scalar.size())
            .then(|| std::array::from_fn(|index| (index < count).then_some(scalar)))
    }
}

impl AbiType {
    pub const INT: AbiType = AbiType::Scalar(Scalar::I32);
    pub const POINTER: AbiType = AbiType::Scalar(Scalar::Pointer);

    #[inline]
    pub fn size(self) -> usize {
        match self {
            AbiType::Void => 0,
            AbiType::Scalar(scalar) => scalar.size(),
            AbiType::Aggregate { size, .. } => size,
        }
    }
}
