//! As much of Thrift's compact protocol as it takes to find what the library does not expose.

use std::io::{self, Read};

pub(super) struct Thrift<R> {
    pub input: R,
    pub read: u64,
}

pub(super) const FALSE: u8 = 2;
pub(super) const I32: u8 = 5;
pub(super) const LIST: u8 = 9;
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

    /// Passes over a struct, but lets `read` take the field that has this id and type.
    pub fn visit(&mut self, wanted: (u64, u8), mut read: impl FnMut(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let mut id = 0;
        while let Some(kind) = self.field(&mut id)? {
            if (id, kind) == wanted { read(self)? } else { self.skip(kind, 12)? }
        }
        Ok(())
    }

    /// The length of a list, and the type of its items.
    pub fn list(&mut self) -> io::Result<(u64, u8)> {
        let byte = self.byte()?;
        Ok((if byte >> 4 == 15 { self.varint()? } else { u64::from(byte >> 4) }, byte & 15))
    }

    pub fn skip(&mut self, kind: u8, depth_left: u8) -> io::Result<()> {
        let length = match kind {
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.varint().map(|_| 0)?,
            7 => 8,
            8 => self.varint()?,
            LIST if depth_left > 0 => {
                let (length, kind) = self.list()?;
                // In a list a boolean takes a byte.
                (0..length)
                    .try_for_each(|_| self.skip(if matches!(kind, 1 | 2) { 3 } else { kind }, depth_left - 1))?;
                0
            }
            STRUCT if depth_left > 0 => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth_left - 1)?;
                }
                0
            }
            _ => return Err(io::Error::other("a field of an unexpected type")),
        };
        if length > 0 && io::copy(&mut self.input.by_ref().take(length), &mut io::sink())? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.read += length;
        Ok(())
    }

    /// A zigzag integer that may not be negative.
    pub fn size(&mut self) -> io::Result<usize> {
        let zigzag = u32::try_from(self.varint()?).ok().filter(|zigzag| zigzag % 2 == 0);
        zigzag.map(|zigzag| zigzag as usize / 2).ok_or_else(|| io::Error::other("a negative size"))
    }

    pub fn varint(&mut self) -> io::Result<u64> {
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
