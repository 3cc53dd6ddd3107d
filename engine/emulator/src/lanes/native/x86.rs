//! Encodes the few x86-64 instructions that runs are made of, after volume 2 of Intel's manual.

/// A general register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gpr(pub u8);

/// A register of whichever kind an instruction takes there, or memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    /// `base + (index << shift) + displacement`.
    Memory {
        base: Gpr,
        index: Option<(u8, u8)>,
        displacement: i32,
    },
}

impl Gpr {
    pub fn at(self, displacement: i32) -> Operand {
        Operand::Memory { base: self, index: None, displacement }
    }

    pub fn indexed(self, index: u8, shift: u8, displacement: i32) -> Operand {
        Operand::Memory { base: self, index: Some((index, shift)), displacement }
    }
}

impl From<Gpr> for Operand {
    fn from(register: Gpr) -> Self {
        Self::Register(register.0)
    }
}

impl From<u8> for Operand {
    fn from(register: u8) -> Self {
        Self::Register(register)
    }
}

/// The opcode of an instruction with a VEX or an EVEX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Code {
    /// 0 for none, then 66, F3 and F2.
    prefix: u8,
    /// 1 for 0F, 2 for 0F38 and 3 for 0F3A.
    map: u8,
    byte: u8,
    /// The bit W.
    is_quad: bool,
}

macro_rules! codes {
    ($($name:ident = $prefix:literal $map:literal $byte:literal $($quad:ident)?,)*) => {$(
        pub const $name: Code = Code {
            prefix: $prefix,
            map: $map,
            byte: $byte,
            is_quad: !stringify!($($quad)?).is_empty(),
        };
    )*};
}

codes! {
    LOAD = 2 1 0x6f, STORE = 2 1 0x7f, MOVD_TO_VECTOR = 1 1 0x6e, MOVD_TO_GPR = 1 1 0x7e,
    BROADCAST = 1 2 0x58, BROADCAST_WORD = 1 2 0x79, BROADCAST_BYTE = 1 2 0x78,
    PADDD = 1 1 0xfe, PSUBD = 1 1 0xfa, PMULLD = 1 2 0x40, PMULUDQ = 1 1 0xf4 W, PABSD = 1 2 0x1e,
    PAND = 1 1 0xdb, PANDN = 1 1 0xdf, POR = 1 1 0xeb, PXOR = 1 1 0xef,
    PSLLVD = 1 2 0x47, PSRLVD = 1 2 0x45, PSRAVD = 1 2 0x46,
    SHIFT = 1 1 0x72, SHIFT_QUAD = 1 1 0x73 W,
    PMINUD = 1 2 0x3b, PMAXUD = 1 2 0x3f, PMINSD = 1 2 0x39, PMAXSD = 1 2 0x3d,
    PCMPEQD = 1 1 0x76, PCMPGTD = 1 1 0x66, PCMPUD = 1 3 0x1e, CMPPS = 0 1 0xc2,
    PTEST = 1 2 0x17, PTESTMD = 1 2 0x27, PTESTNMD = 2 2 0x27,
    PBLENDMD = 1 2 0x64, BLENDVPS = 1 3 0x4a,
    ADDPS = 0 1 0x58, SUBPS = 0 1 0x5c, MULPS = 0 1 0x59, DIVPS = 0 1 0x5e, SQRTPS = 0 1 0x51,
    MINPS = 0 1 0x5d, MAXPS = 0 1 0x5f, FMADD231PS = 1 2 0xb8, ROUNDPS = 1 3 0x08,
    ADDPD = 1 1 0x58 W, SUBPD = 1 1 0x5c W, DIVPD = 1 1 0x5e W, ROUNDPD = 1 3 0x09 W,
    MULPD = 1 1 0x59 W, MINPD = 1 1 0x5d W, MAXPD = 1 1 0x5f W, PADDQ = 1 1 0xd4 W,
    CVTPS2PD = 0 1 0x5a, CVTPD2PS = 1 1 0x5a W, PERMUTE_128 = 1 3 0x46, SHUFFLE_128 = 1 3 0x43,
    CVTDQ2PS = 0 1 0x5b, CVTUDQ2PS = 3 1 0x7a, CVTTPS2DQ = 2 1 0x5b,
    CVTPH2PS = 1 2 0x13, CVTPS2PH = 1 3 0x1d,
    PMOVDW = 2 2 0x33, PMOVZXWD = 1 2 0x33, PACKUSDW = 1 2 0x2b, PERMQ = 1 3 0x00 W,
    PERMD = 1 2 0x36, PERMT2D = 1 2 0x7e, PINSRD = 1 3 0x22,
    SHUFPS = 0 1 0xc6, MOVQ_TO_VECTOR = 1 1 0x6e W, INSERT_128 = 1 3 0x38,
    KMOVW = 0 1 0x90, KORTESTW = 0 1 0x98, BLSR = 0 2 0xf3 W,
}

/// What [`SHIFT`] and [`SHIFT_QUAD`] do. Only AVX-512 rotates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    RotateRight = 0,
    Right = 2,
    RightSigned = 4,
    Left = 6,
}

/// Which lanes an AVX-512 instruction writes, by a mask register.
#[derive(Clone, Copy)]
pub enum Lanes {
    All,
    Merging(u8),
    Zeroing(u8),
}

#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    /// Always, and with a way back.
    Call,
    NotZero,
    Above,
}

#[derive(Clone, Copy)]
pub struct Label(usize);

/// Code in two parts, so that what seldom runs can stand behind the rest.
#[derive(Default)]
pub struct Assembler {
    /// Whether vectors have 512 bits, and not 256.
    pub is_wide: bool,
    /// Whether instructions go to the second part.
    pub is_aside: bool,
    parts: [Vec<u8>; 2],
    labels: Vec<(bool, usize)>,
    /// The end of each jump, with its target.
    jumps: Vec<((bool, usize), Label)>,
}

impl Assembler {
    pub fn new(is_wide: bool) -> Self {
        Self { is_wide, ..Self::default() }
    }

    pub fn finish(self) -> Vec<u8> {
        let first = self.parts[0].len();
        let place = |(is_aside, at): (bool, usize)| at + if is_aside { first } else { 0 };
        let mut code = self.parts.concat();
        for (end, Label(label)) in self.jumps {
            let distance = place(self.labels[label]) as i32 - place(end) as i32;
            code[place(end) - 4..place(end)].copy_from_slice(&distance.to_le_bytes());
        }
        code
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.parts[usize::from(self.is_aside)].extend_from_slice(bytes);
        self
    }

    pub fn label(&mut self) -> Label {
        self.labels.push((false, usize::MAX));
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, Label(label): Label) {
        self.labels[label] = self.here();
    }

    pub fn jump(&mut self, condition: Condition, target: Label) {
        self.bytes(match condition {
            Condition::Always => &[0xe9],
            Condition::Call => &[0xe8],
            Condition::NotZero => &[0x0f, 0x85],
            Condition::Above => &[0x0f, 0x87],
        });
        self.bytes(&[0; 4]);
        self.jumps.push((self.here(), target));
    }

    /// An instruction on whole vectors. `first` is 0 where it has no such operand.
    pub fn vector(&mut self, code: Code, to: u8, first: u8, rm: impl Into<Operand>) -> &mut Self {
        self.masked(code, Lanes::All, to, first, rm.into())
    }

    /// The same for some lanes. Without AVX-512 it writes all.
    pub fn masked(
        &mut self,
        code: Code,
        lanes: Lanes,
        to: u8,
        first: u8,
        rm: Operand,
    ) -> &mut Self {
        match self.is_wide {
            true => self.evex(code, (0b100, lanes), to, first, rm),
            false => self.vex(code, true, to, first, rm),
        }
    }

    /// With AVX-512: an instruction on registers that rounds down, or else up.
    pub fn rounding(
        &mut self,
        code: Code,
        is_down: bool,
        [to, first, second]: [u8; 3],
    ) -> &mut Self {
        self.evex(code, (if is_down { 0b011 } else { 0b101 }, Lanes::All), to, first, second.into())
    }

    /// An instruction on mask registers, on general registers or on the first lane of a vector.
    pub fn short(&mut self, code: Code, to: u8, first: u8, rm: impl Into<Operand>) -> &mut Self {
        match to < 16 {
            true => self.vex(code, false, to, first, rm.into()),
            false => self.evex(code, (0, Lanes::All), to, first, rm.into()),
        }
    }

    /// An instruction on 32 bits of general registers. `register` may be a part of the opcode.
    pub fn word(&mut self, opcode: &[u8], register: u8, rm: impl Into<Operand>) -> &mut Self {
        self.legacy(0x40, opcode, register, rm.into())
    }

    /// The same on 64 bits.
    pub fn quad(&mut self, opcode: &[u8], register: u8, rm: impl Into<Operand>) -> &mut Self {
        self.legacy(0x48, opcode, register, rm.into())
    }

    fn here(&self) -> (bool, usize) {
        (self.is_aside, self.parts[usize::from(self.is_aside)].len())
    }

    fn legacy(&mut self, rex: u8, opcode: &[u8], register: u8, rm: Operand) -> &mut Self {
        self.bytes(&[rex | extensions(register, rm)]).bytes(opcode).operands(register, rm)
    }

    fn vex(&mut self, code: Code, is_long: bool, to: u8, first: u8, rm: Operand) -> &mut Self {
        let second = !extensions(to, rm) << 5 | code.map;
        let third = u8::from(code.is_quad) << 7 | (!first & 15) << 3 | u8::from(is_long) << 2;
        self.bytes(&[0xc4, second, third | code.prefix, code.byte]).operands(to, rm)
    }

    /// `form` has the three bits that give the length or the rounding, and the lanes.
    fn evex(&mut self, code: Code, form: (u8, Lanes), to: u8, first: u8, rm: Operand) -> &mut Self {
        // The fifth bit of a register's number lies where the prefix has room for it.
        let high_rm = if let Operand::Register(register) = rm { register >> 4 } else { 0 };
        let second = !(extensions(to, rm) | high_rm << 1) << 5 | !to & 16 | code.map;
        let third = u8::from(code.is_quad) << 7 | (!first & 15) << 3 | 4 | code.prefix;
        let lanes = match form.1 {
            Lanes::All => 0,
            Lanes::Merging(mask) => mask,
            Lanes::Zeroing(mask) => 0x80 | mask,
        };
        let fourth = form.0 << 4 | (first >> 4 ^ 1) << 3 | lanes;
        self.bytes(&[0x62, second, third, fourth, code.byte]).operands(to, rm)
    }

    /// A displacement always has four bytes, since EVEX scales a shorter one by the instruction.
    fn operands(&mut self, register: u8, rm: Operand) -> &mut Self {
        let middle = (register & 7) << 3;
        match rm {
            Operand::Register(other) => self.bytes(&[0xc0 | middle | other & 7]),
            Operand::Memory { base, index, displacement } => {
                assert!(base.0 & 7 != 4, "the stack pointer and its twin are never a base");
                match index {
                    None => self.bytes(&[0x80 | middle | base.0 & 7]),
                    Some((index, shift)) => {
                        self.bytes(&[0x84 | middle, shift << 6 | (index & 7) << 3 | base.0 & 7])
                    }
                };
                self.bytes(&displacement.to_le_bytes())
            }
        }
    }
}

/// The bits R, X and B, which are the fourth of the register, the index and the base.
fn extensions(register: u8, rm: Operand) -> u8 {
    let (index, base) = match rm {
        Operand::Register(other) => (0, other),
        Operand::Memory { base, index, .. } => (index.map_or(0, |it| it.0), base.0),
    };
    (register & 8) >> 1 | (index & 8) >> 2 | (base & 8) >> 3
}

/// Opcodes on general registers. Those with a number take it in place of a register.
pub mod scalar {
    pub const LOAD: &[u8] = &[0x8b];
    pub const STORE: &[u8] = &[0x89];
    pub const LOAD_BYTE: &[u8] = &[0x0f, 0xb6];
    pub const LOAD_HALF: &[u8] = &[0x0f, 0xb7];
    pub const LOAD_IF_ZERO: &[u8] = &[0x0f, 0x44];
    pub const ADDRESS: &[u8] = &[0x8d];
    pub const ADD: &[u8] = &[0x03];
    pub const AND: &[u8] = &[0x23];
    pub const COMPARE: &[u8] = &[0x3b];
    pub const TEST: &[u8] = &[0x85];
    /// After this prefix, [`LOWEST_BIT`] counts the trailing zeros, also of 0.
    pub const COUNTING: &[u8] = &[0xf3];
    pub const LOWEST_BIT: &[u8] = &[0x0f, 0xbc];
    /// With 0 and four bytes.
    pub const SET: &[u8] = &[0xc7];
    /// With 0 and four bytes.
    pub const TEST_BITS: &[u8] = &[0xf7];
    /// With one byte: 4 for `and`, 7 to compare.
    pub const WITH_BYTE: &[u8] = &[0x83];
    /// With one byte: 4 to shift left.
    pub const SHIFT: &[u8] = &[0xc1];
    /// 2 loads the status of the vector unit, and 3 stores it.
    pub const STATUS: &[u8] = &[0x0f, 0xae];
    pub const BACK: &[u8] = &[0xc3];
    pub const PUSH: u8 = 0x50;
    pub const POP: u8 = 0x58;
    /// Clears the upper halves of the vectors, as the code that follows expects, and returns.
    pub const RETURN: &[u8] = &[0xc5, 0xf8, 0x77, 0xc3];
}
