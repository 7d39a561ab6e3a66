use core::mem::MaybeUninit;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::Bytes;

/// web.c sets this much aside for each.
const _: () = assert!(size_of::<Decoder>() <= 64 && align_of::<Decoder>() <= 8);

/// Starts a decoder, and gives its encoding's name. Returns false for an unknown label.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_decoder(
    label: &Bytes,
    keeps_bom: bool,
    decoder: &mut MaybeUninit<Decoder>,
    name: &mut Bytes,
) -> bool {
    let Some(encoding) = Encoding::for_label_no_replacement(label.get()) else { return false };
    decoder.write(match keeps_bom {
        true => encoding.new_decoder_without_bom_handling(),
        false => encoding.new_decoder_with_bom_removal(),
    });
    *name = Bytes { start: encoding.name().as_ptr().cast_mut(), length: encoding.name().len() };
    true
}

/// The most bytes of UTF-8 that `length` more bytes can give.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_decoded_length(decoder: &Decoder, length: usize) -> usize {
    decoder.max_utf8_buffer_length(length).unwrap_or(usize::MAX)
}

/// Decodes into `out`, and shortens it to what was written. Returns false for bad input if `is_fatal`.
#[unsafe(no_mangle)]
pub extern "C" fn flatrun_decode(
    decoder: &mut Decoder,
    input: &Bytes,
    is_last: bool,
    is_fatal: bool,
    out: &mut Bytes,
) -> bool {
    // SAFETY: web.c has just allocated and zeroed it.
    let room = unsafe { core::slice::from_raw_parts_mut(out.start, out.length) };
    if is_fatal {
        let (result, _, written) = decoder.decode_to_utf8_without_replacement(input.get(), room, is_last);
        out.length = written;
        result == DecoderResult::InputEmpty
    } else {
        out.length = decoder.decode_to_utf8(input.get(), room, is_last).2;
        true
    }
}
