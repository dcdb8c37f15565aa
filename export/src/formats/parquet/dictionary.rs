//! A column whose values are picked from a few, written as a dictionary page and a data page.
//!
//! The parquet crate would hash each row's value to find its place in the dictionary. With a whole stack in each row,
//! that takes longer than all the rest of the export. Here a value is looked up once for all the rows that share it.

use bytes::Bytes;
use foldhash::HashMap;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use prost::encoding::encode_varint;

/// How many groups of rows a dictionary takes at most.
pub const MAX_GROUPS: usize = 1 << 13;

#[derive(Default)]
pub struct Dictionary {
    /// The distinct values one after another, in Parquet's plain encoding.
    page: Vec<u8>,
    indexes: HashMap<Vec<u8>, u16>,
    /// The value of each group of rows.
    of_groups: Vec<Option<u16>>,
}

impl Dictionary {
    /// Takes the next group's value, in the plain encoding.
    pub fn push(&mut self, value: Option<Vec<u8>>) {
        let next = self.indexes.len() as u16;
        let index = value.map(|value| {
            *self.indexes.entry(value).or_insert_with_key(|value| {
                self.page.extend(value);
                next
            })
        });
        self.of_groups.push(index);
    }

    pub fn bytes(&self) -> usize {
        2 * self.page.len() + 64 * self.indexes.len() + 4 * self.of_groups.len()
    }

    /// The chunk for rows that belong to these `groups`.
    pub fn encode(&self, groups: &[u16], column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        let (num_values, rows) = (self.indexes.len() as u32, groups.len() as u32);
        let mut out = TrackedWrite::new(Vec::new());
        let mut pages = SerializedPageWriter::new(&mut out);
        let mut write = |plain: &[u8], page: &dyn Fn(Bytes) -> Page| {
            let compressed = snap::raw::Encoder::new().compress_vec(plain)?;
            pages.write_page(CompressedPage::new(page(compressed.into()), plain.len()))
        };
        let dictionary = write(&self.page, &|buf| Page::DictionaryPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        let data = write(&self.data_page(groups), &|buf| Page::DataPage {
            buf,
            num_values: rows,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(rows.into())
            .set_total_compressed_size((dictionary.compressed_size + data.compressed_size) as i64)
            .set_total_uncompressed_size((dictionary.uncompressed_size + data.uncompressed_size) as i64)
            .set_dictionary_page_offset(Some(dictionary.offset as i64))
            .set_data_page_offset(data.offset as i64)
            .build()?;
        let closed = ColumnCloseResult {
            bytes_written: dictionary.bytes_written + data.bytes_written,
            rows_written: rows.into(),
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((out.into_inner()?.into(), closed))
    }

    /// Which rows have a value, and then the indexes of those. Each is one run of the RLE and bit-packing hybrid.
    fn data_page(&self, groups: &[u16]) -> Vec<u8> {
        let index = |&group: &u16| self.of_groups[usize::from(group)];
        let mut present = Vec::new();
        if self.indexes.is_empty() || !self.of_groups.contains(&None) {
            repeated_run(&mut present, groups.len(), u8::from(!self.indexes.is_empty()));
        } else {
            packed_header(&mut present, groups.len());
            let bits = |eight: &[u16]| {
                eight.iter().rev().fold(0, |bits, group| bits << 1 | u8::from(index(group).is_some()))
            };
            present.extend(groups.chunks(8).map(bits));
        }
        let mut page = [&(present.len() as u32).to_le_bytes()[..], &present].concat();

        let width = if self.indexes.len() > 256 { 2 } else { 1 };
        page.push(8 * width as u8);
        if self.indexes.len() <= 1 {
            repeated_run(&mut page, groups.len(), 0);
            return page;
        }
        let indexes = Vec::from_iter(groups.iter().filter_map(index));
        packed_header(&mut page, indexes.len());
        let end = page.len() + indexes.len().next_multiple_of(8) * width;
        if width == 1 {
            page.extend(indexes.iter().map(|&index| index as u8));
        } else {
            page.extend(indexes.iter().flat_map(|index| index.to_le_bytes()));
        }
        page.resize(end, 0);
        page
    }
}

fn repeated_run(out: &mut Vec<u8>, count: usize, value: u8) {
    encode_varint((count as u64) << 1, out);
    out.push(value);
}

fn packed_header(out: &mut Vec<u8>, count: usize) {
    encode_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}
