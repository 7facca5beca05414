//! Spark 2, and later ones in their `LEGACY` mode, count days before 1582 in the Julian calendar.

use crate::codec::day_number;
use crate::row::Datum;

/// The start of the keys in a file's metadata that tell.
pub const SPARK: &str = "org.apache.spark.";
/// 1582-10-15, from which on the calendars agree.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1900-01-01. Before it, the old Spark also had other offsets for every zone but UTC.
const FIRST_SURE_SECOND: i64 = -2_208_988_800;
const NO_SUCH_DAY: &str = "Spark wrote this day in the Julian calendar, and CQL's has no such day";
const UNSURE: &str = "Spark wrote this timestamp with its legacy calendar, in which those before \
    1900 depend on its time zone; write the file again with the rebase modes set to CORRECTED";

/// Which values of a file need mending.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calendar {
    old_dates: bool,
    old_instants: bool,
    is_utc: bool,
}

impl Calendar {
    /// `note` looks up a key of the file's metadata, which is given without `SPARK`.
    pub fn of<'a>(note: impl Fn(&str) -> Option<&'a [u8]>, has_int96: bool) -> Self {
        let number = |part: &[u8]| str::from_utf8(part).ok()?.parse::<u32>().ok();
        let is_before = |release: [u32; 2]| match note("version") {
            Some(version) => (version.split(|it| *it == b'.').map_while(number)).lt(release),
            // Spark gives its version from 2.4.6 on.
            None => note("sql.parquet.row.metadata").is_some(),
        };
        let old_dates = is_before([3, 0]) || note("legacyDateTime").is_some();
        Self {
            old_dates,
            old_instants: match has_int96 {
                true => is_before([3, 1]) || note("legacyINT96").is_some(),
                false => old_dates,
            },
            is_utc: matches!(note("timeZone"), Some(b"UTC" | b"Etc/UTC" | b"GMT" | b"Z")),
        }
    }

    /// Gives each value the date that it had in Spark.
    #[inline]
    pub fn mend(self, data: &mut [Datum]) {
        if self.old_dates || self.old_instants {
            for datum in data {
                *datum = self.mended(*datum).unwrap_or(Datum::Invalid(NO_SUCH_DAY));
            }
        }
    }

    fn mended(self, mut datum: Datum) -> Option<Datum> {
        match &mut datum {
            Datum::Date(day) if self.old_dates => {
                *day = gregorian((*day).into())?.try_into().ok()?
            }
            Datum::Instant(at)
                if self.old_instants && !at.is_local && at.seconds < FIRST_SURE_SECOND =>
            {
                if !self.is_utc {
                    return Some(Datum::Invalid(UNSURE));
                }
                let day = at.seconds.div_euclid(86_400);
                at.seconds += (gregorian(day)? - day) * 86_400;
            }
            _ => {}
        }
        Some(datum)
    }
}

/// The Gregorian day with the same year, month and day of the month. Both count from 1970.
fn gregorian(day: i64) -> Option<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    // From the Julian 1 March of the year 0, which puts each leap day last in its year.
    let days = day + 719_470;
    let year = (4 * days + 3).div_euclid(1461);
    let in_year = (days - (1461 * year).div_euclid(4)) as u32;
    let from_march = (5 * in_year + 2) / 153;
    let month = (from_march + 2) % 12 + 1;
    let day = in_year - (153 * from_march + 2) / 5 + 1;
    day_number(year + i64::from(month < 3), month, day)
}
