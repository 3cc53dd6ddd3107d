//! Subgroup instructions as [`WaveOp`]s, and what each language calls them.

use spirv::Op;
use trace_format::{Among, Language, Operator, Span, WaveOp};

use crate::{Constants, Id, Instruction};

/// A subgroup instruction with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaveCall {
    pub op: WaveOp,
    pub value: Option<Id>,
    pub selector: Option<Id>,
}

impl WaveCall {
    /// None for any other instruction. A cluster size that is no constant reads as 0.
    pub fn decode(inst: &Instruction, constants: &Constants) -> Option<Self> {
        let unary = |op, at| Some(Self { op, value: Some(inst.id(at)), selector: None });
        let binary =
            |op, at| Some(Self { op, value: Some(inst.id(at)), selector: Some(inst.id(at + 1)) });
        let constant = |at| constants.word(inst.id(at)).unwrap_or(0);
        let span = |index| [Span::Reduce, Span::Inclusive, Span::Exclusive].get(index).copied();
        let combine = |operator| match inst.word(1) as usize {
            3 => unary(WaveOp::Combine(operator, Span::Reduce, Among::Cluster(constant(3))), 2),
            at @ 6..=8 => binary(WaveOp::Combine(operator, span(at - 6)?, Among::Partition), 2),
            at => unary(WaveOp::Combine(operator, span(at)?, Among::Wave), 2),
        };
        match inst.op {
            Op::GroupNonUniformElect => {
                Some(Self { op: WaveOp::Elect, value: None, selector: None })
            }
            Op::GroupNonUniformAll => unary(WaveOp::All, 1),
            Op::GroupNonUniformAny => unary(WaveOp::Any, 1),
            Op::GroupNonUniformAllEqual => unary(WaveOp::AllEqual, 1),
            Op::GroupNonUniformBallot => unary(WaveOp::Ballot, 1),
            Op::GroupNonUniformInverseBallot => unary(WaveOp::InverseBallot, 1),
            Op::GroupNonUniformBallotBitExtract => binary(WaveOp::BallotBitExtract, 1),
            Op::GroupNonUniformBallotBitCount => {
                unary(WaveOp::BallotBitCount(span(inst.word(1) as usize)?), 2)
            }
            Op::GroupNonUniformBallotFindLSB => unary(WaveOp::BallotFindLsb, 1),
            Op::GroupNonUniformBallotFindMSB => unary(WaveOp::BallotFindMsb, 1),
            Op::GroupNonUniformBroadcast => binary(WaveOp::Broadcast, 1),
            Op::GroupNonUniformBroadcastFirst => unary(WaveOp::BroadcastFirst, 1),
            Op::GroupNonUniformShuffle => binary(WaveOp::Shuffle, 1),
            Op::GroupNonUniformShuffleXor => binary(WaveOp::ShuffleXor, 1),
            Op::GroupNonUniformShuffleUp => binary(WaveOp::ShuffleUp, 1),
            Op::GroupNonUniformShuffleDown => binary(WaveOp::ShuffleDown, 1),
            Op::GroupNonUniformRotateKHR => {
                binary(WaveOp::Rotate((inst.operands.len() > 3).then(|| constant(3))), 1)
            }
            Op::GroupNonUniformQuadBroadcast => binary(WaveOp::QuadBroadcast, 1),
            Op::GroupNonUniformQuadSwap => {
                let direction = constants.word(inst.id(2)).filter(|&direction| direction < 3)?;
                unary(WaveOp::QuadSwap(direction as u8 + 1), 1)
            }
            Op::GroupNonUniformQuadAllKHR => unary(WaveOp::QuadAll, 0),
            Op::GroupNonUniformQuadAnyKHR => unary(WaveOp::QuadAny, 0),
            Op::GroupNonUniformPartitionEXT => unary(WaveOp::Match, 0),
            Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => combine(Operator::Add),
            Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => combine(Operator::Mul),
            Op::GroupNonUniformSMin | Op::GroupNonUniformUMin | Op::GroupNonUniformFMin => {
                combine(Operator::Min)
            }
            Op::GroupNonUniformSMax | Op::GroupNonUniformUMax | Op::GroupNonUniformFMax => {
                combine(Operator::Max)
            }
            Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => combine(Operator::And),
            Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => combine(Operator::Or),
            Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => combine(Operator::Xor),
            Op::SubgroupBallotKHR => unary(WaveOp::Ballot, 0),
            Op::SubgroupFirstInvocationKHR => unary(WaveOp::BroadcastFirst, 0),
            Op::SubgroupAllKHR => unary(WaveOp::All, 0),
            Op::SubgroupAnyKHR => unary(WaveOp::Any, 0),
            Op::SubgroupAllEqualKHR => unary(WaveOp::AllEqual, 0),
            Op::SubgroupReadInvocationKHR => binary(WaveOp::Broadcast, 0),
            _ => None,
        }
    }

    /// The language's name for the op. Where HLSL has none, Slang takes GLSL's.
    pub fn name(self, language: Language) -> String {
        let own = match language {
            Language::Slang | Language::Hlsl => hlsl_name(self.op),
            Language::Wgsl => wgsl_name(self.op),
            Language::Glsl | Language::SpirV => None,
        };
        own.unwrap_or_else(|| format!("subgroup{}", glsl_suffix(self.op)))
    }
}

fn hlsl_name(op: WaveOp) -> Option<String> {
    let name = match op {
        WaveOp::Elect => "WaveIsFirstLane",
        WaveOp::All => "WaveActiveAllTrue",
        WaveOp::Any => "WaveActiveAnyTrue",
        WaveOp::AllEqual => "WaveActiveAllEqual",
        WaveOp::Ballot => "WaveActiveBallot",
        WaveOp::BallotBitCount(Span::Reduce) => "WaveActiveCountBits",
        WaveOp::BallotBitCount(Span::Exclusive) => "WavePrefixCountBits",
        WaveOp::Broadcast | WaveOp::Shuffle => "WaveReadLaneAt",
        WaveOp::BroadcastFirst => "WaveReadLaneFirst",
        WaveOp::Rotate(None) => "WaveRotate",
        WaveOp::Rotate(Some(_)) => "WaveClusteredRotate",
        WaveOp::QuadBroadcast => "QuadReadLaneAt",
        WaveOp::QuadSwap(1) => "QuadReadAcrossX",
        WaveOp::QuadSwap(2) => "QuadReadAcrossY",
        WaveOp::QuadSwap(_) => "QuadReadAcrossDiagonal",
        WaveOp::QuadAll => "QuadAll",
        WaveOp::QuadAny => "QuadAny",
        WaveOp::Match => "WaveMatch",
        WaveOp::Combine(operator, span, among) => {
            let family = match (span, among) {
                (Span::Reduce, Among::Wave) => "Active",
                (Span::Exclusive, Among::Wave) => "Prefix",
                (Span::Reduce, Among::Partition) => "Multi",
                (Span::Exclusive, Among::Partition) => "MultiPrefix",
                (Span::Inclusive, Among::Partition) => "MultiPrefixInclusive",
                (Span::Inclusive, Among::Wave) | (_, Among::Cluster(_)) => return None,
            };
            return Some(match operator {
                Operator::Add => format!("Wave{family}Sum"),
                Operator::Mul => format!("Wave{family}Product"),
                Operator::Min | Operator::Max => format!("Wave{family}{operator:?}"),
                Operator::And | Operator::Or | Operator::Xor => {
                    format!("Wave{family}Bit{operator:?}")
                }
            });
        }
        _ => return None,
    };
    Some(name.to_owned())
}

fn wgsl_name(op: WaveOp) -> Option<String> {
    let name = match op {
        WaveOp::QuadBroadcast => "quadBroadcast",
        WaveOp::QuadSwap(1) => "quadSwapX",
        WaveOp::QuadSwap(2) => "quadSwapY",
        WaveOp::QuadSwap(_) => "quadSwapDiagonal",
        _ => return None,
    };
    Some(name.to_owned())
}

fn glsl_suffix(op: WaveOp) -> String {
    let scan = |span| if span == Span::Reduce { String::new() } else { format!("{span:?}") };
    match op {
        WaveOp::BallotBitCount(span) => format!("Ballot{}BitCount", scan(span)),
        WaveOp::BallotFindLsb => "BallotFindLSB".to_owned(),
        WaveOp::BallotFindMsb => "BallotFindMSB".to_owned(),
        WaveOp::Rotate(None) => "Rotate".to_owned(),
        WaveOp::Rotate(Some(_)) => "ClusteredRotate".to_owned(),
        WaveOp::QuadSwap(1) => "QuadSwapHorizontal".to_owned(),
        WaveOp::QuadSwap(2) => "QuadSwapVertical".to_owned(),
        WaveOp::QuadSwap(_) => "QuadSwapDiagonal".to_owned(),
        WaveOp::Match => "PartitionNV".to_owned(),
        WaveOp::Combine(operator, span, Among::Wave) => format!("{}{operator:?}", scan(span)),
        WaveOp::Combine(operator, _, Among::Cluster(_)) => format!("Clustered{operator:?}"),
        WaveOp::Combine(operator, span, Among::Partition) => {
            format!("Partitioned{}{operator:?}NV", scan(span))
        }
        // The other variants are spelled as GLSL spells them.
        _ => format!("{op:?}"),
    }
}
