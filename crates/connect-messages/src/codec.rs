//! Messages to bytes and back. A long chain of DataFrame steps nests deeper than prost allows by default, so its limit is
//! off, and the depth is checked here before any recursion.

use std::marker::PhantomData;

use bytes::Buf;
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};
use tonic::Status;
use tonic::codec::{DecodeBuf, Decoder, EncodeBuf, Encoder};

/// How deep messages may nest. A step of a DataFrame or an operator takes two levels.
pub const MAX_DEPTH: usize = 10_000;

/// The stack on which a message of that depth can be decoded, compared and dropped. Untouched stack costs no memory.
pub const STACK_BYTES: usize = 256 << 20;

/// Writes messages of the first type, and reads those of the second.
pub struct Codec<T, U>(PhantomData<fn(T) -> U>);

impl<T, U> Default for Codec<T, U> {
    fn default() -> Self {
        Codec(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Default + 'static> tonic::codec::Codec for Codec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T: Message, U> Encoder for Codec<T, U> {
    type Item = T;
    type Error = Status;

    fn encode(&mut self, message: T, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(buffer).map_err(|cause| Status::internal(cause.to_string()))
    }
}

impl<T, U: Message + Default> Decoder for Codec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        if is_too_deep(&bytes) {
            let message =
                format!("[PLAN_TOO_DEEP] The plan nests over {MAX_DEPTH} messages deep: cut it with localCheckpoint.");
            return Err(Status::invalid_argument(message));
        }
        U::decode(bytes).map(Some).map_err(|cause| Status::invalid_argument(cause.to_string()))
    }
}

/// Takes every field of bytes for a message, as far as it reads as one. That finds no less than the true depth.
fn is_too_deep(message: &[u8]) -> bool {
    // What is left of each message around this place, and how many groups were open when it began.
    let (mut open, mut groups) = (vec![(message, 0)], 0);
    while let Some((rest, outer_groups)) = open.last_mut() {
        match next_field(rest) {
            Some((WireType::LengthDelimited, inner)) => open.push((inner, groups)),
            Some((WireType::StartGroup, _)) => groups += 1,
            Some((WireType::EndGroup, _)) if groups > *outer_groups => groups -= 1,
            Some(_) => {}
            None => {
                groups = *outer_groups;
                open.pop();
            }
        }
        if open.len() + groups > MAX_DEPTH {
            return true;
        }
    }
    false
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(WireType, &'a [u8])> {
    let (_, kind) = decode_key(rest).ok()?;
    let length = match kind {
        WireType::Varint => decode_varint(rest).map(|_| 0).ok()?,
        WireType::LengthDelimited => decode_varint(rest).ok()?.try_into().ok()?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        WireType::StartGroup | WireType::EndGroup => 0,
    };
    Some((kind, rest.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(depth: usize) -> Vec<u8> {
        (1..depth).fold(Vec::new(), |inner, _| {
            let mut outer = Vec::new();
            prost::encoding::bytes::encode(1, &inner, &mut outer);
            outer
        })
    }

    #[test]
    fn messages_and_groups_count_toward_the_depth() {
        assert!(!is_too_deep(&nested(MAX_DEPTH)));
        assert!(is_too_deep(&nested(MAX_DEPTH + 1)));
        assert!(is_too_deep(&[0x0B; MAX_DEPTH]));
        assert!(!is_too_deep(&[0x0B, 0x0C].repeat(MAX_DEPTH)));
    }
}
