//! As much of Thrift's compact protocol as it takes to find what the library does not expose.

use std::io::{self, Read};

pub(super) struct Thrift<R> {
    pub input: R,
    pub read: u64,
}

pub(super) const I32: u8 = 5;
pub(super) const STRUCT: u8 = 12;

impl<R: Read> Thrift<R> {
    /// Moves `id` to the next field and returns its type, or `None` at the end of the struct.
    pub fn field(&mut self, id: &mut u64) -> io::Result<Option<u8>> {
        let byte = self.byte()?;
        *id = match byte >> 4 {
            _ if byte == 0 => return Ok(None),
            0 => self.varint()? >> 1,
            step => *id + u64::from(step),
        };
        Ok(Some(byte & 15))
    }

    pub fn skip(&mut self, kind: u8, depth_left: u8) -> io::Result<()> {
        let length = match kind {
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.varint().map(|_| 0)?,
            7 => 8,
            8 => self.varint()?,
            STRUCT if depth_left > 0 => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth_left - 1)?;
                }
                0
            }
            _ => return Err(io::Error::other("a field of an unexpected type")),
        };
        self.read += io::copy(&mut self.input.by_ref().take(length), &mut io::sink())?;
        Ok(())
    }

    /// A zigzag integer that may not be negative.
    pub fn size(&mut self) -> io::Result<usize> {
        let zigzag = u32::try_from(self.varint()?).ok().filter(|zigzag| zigzag % 2 == 0);
        zigzag.map(|zigzag| zigzag as usize / 2).ok_or_else(|| io::Error::other("a negative size"))
    }

    fn varint(&mut self) -> io::Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(io::Error::other("an endless number"))
    }

    fn byte(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.input.read_exact(&mut byte)?;
        self.read += 1;
        Ok(byte[0])
    }
}
