//! The integers of Avro and of Thrift, and the bytes that they count.

#[inline]
pub fn push(number: i64, out: &mut Vec<u8>) {
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

#[inline]
pub fn push_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    push(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn read_unsigned(mut next_byte: impl FnMut() -> Option<u8>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = next_byte()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[inline]
pub fn read(next_byte: impl FnMut() -> Option<u8>) -> Option<i64> {
    read_unsigned(next_byte).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<i64> {
    read(|| bytes.split_off_first().copied())
}

#[inline]
pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take(bytes)?).ok()?;
    bytes.split_off(..length)
}
