//! Reads any number of ranges, of any number of tables, in one round trip.

use std::ops::Range;

use super::opening::Opening;
use super::part::Part;
use crate::database::Value;
use crate::error::DatabaseError;

/// One statement brings about this much, so that others get their turn at the connection.
pub(super) const READ_BYTES: u64 = 4 << 20;
/// No row of the answer is larger, so that a slow link is not taken for a dead one.
const PIECE_BYTES: u64 = 256 << 10;
/// Each costs the planner a tenth of a millisecond, and a lock.
const MAX_TABLES: usize = 32;

/// Of one table: where each piece starts and ends, and where it goes in the output.
struct Pieces {
    part: Part,
    columns: [Vec<i64>; 3],
}

impl Opening {
    /// Adds the bytes of each range to `out`. The ranges of one part must stand together.
    pub(super) fn read_ranges(
        &self,
        ranges: impl IntoIterator<Item = (Part, Range<u64>)>,
        out: &mut Vec<u8>,
    ) -> Result<(), DatabaseError> {
        let (mut tables, mut bytes) = (Vec::<Pieces>::new(), 0);
        for (part, Range { start, end }) in ranges {
            for from in (start..end).step_by(PIECE_BYTES as usize) {
                if bytes >= READ_BYTES || tables.len() > MAX_TABLES {
                    self.read_pieces(
                        &std::mem::take(&mut tables),
                        std::mem::take(&mut bytes),
                        out,
                    )?;
                }
                let pieces = match tables.last_mut() {
                    Some(last) if last.part == part => last,
                    _ => tables.push_mut(Pieces { part, columns: Default::default() }),
                };
                let until = end.min(from + PIECE_BYTES);
                for (column, value) in pieces.columns.iter_mut().zip([from, until, bytes]) {
                    column.push(value.cast_signed());
                }
                bytes += until - from;
            }
        }
        if tables.is_empty() { Ok(()) } else { self.read_pieces(&tables, bytes, out) }
    }

    fn read_pieces(
        &self,
        tables: &[Pieces],
        bytes: u64,
        out: &mut Vec<u8>,
    ) -> Result<(), DatabaseError> {
        let queries =
            tables.iter().enumerate().map(|(at, it)| query(&it.part.table(&self.journal), at));
        let query = Vec::from_iter(queries).join(" UNION ALL ");
        let columns = tables.iter().flat_map(|it| &it.columns);
        let values = Vec::from_iter(columns.map(|column| Value::Numbers(column)));
        let rows = self.run(self.database.read_bulk(&query, &values))?;
        let mut rows =
            Vec::from_iter(rows.iter().map(|row| (row.get::<_, i64>(0), row.get::<_, &[u8]>(1))));
        rows.sort_unstable_by_key(|&(place, piece)| (place, piece.len()));
        let mut filled = 0;
        for (place, piece) in rows {
            if place == filled {
                out.extend_from_slice(piece);
                filled += piece.len() as i64;
            }
        }
        if filled.cast_unsigned() == bytes {
            return Ok(());
        }
        let pieces = tables.iter().flat_map(|Pieces { part, columns: [from, _, place] }| {
            from.iter().zip(place).map(move |(from, place)| (*part, from, place))
        });
        let (part, from, place) =
            pieces.take_while(|(.., place)| **place <= filled).last().expect("the first is at 0");
        Err(self.damage(part, (from + filled - place).cast_unsigned(), "lacks a row"))
    }
}

/// The subqueries hide the arrays' length from the planner, and `OFFSET 0` keeps it from a join. These
/// tables have no statistics, and it might otherwise scan one, or compile the query first.
fn query(table: &str, index: usize) -> String {
    let [from, until, place] = [1, 2, 3].map(|column| 3 * index + column);
    format!(
        "SELECT place + greatest(start - low, 0),
                substring(bytes FROM greatest(low - start, 0)::int + 1 FOR (high - greatest(start, low))::int)
         FROM unnest((SELECT ${from}), (SELECT ${until}), (SELECT ${place})) AS wanted (low, high, place),
         LATERAL (
             SELECT start, bytes FROM {table}
             WHERE start >= (SELECT max(start) FROM {table} WHERE start <= low) AND start < high
             OFFSET 0) AS stored"
    )
}
