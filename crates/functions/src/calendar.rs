//! The proleptic Gregorian calendar over the whole range of DATE, which is twenty times that of `chrono`.

pub(crate) use planforge_ir::MICROS_PER_DAY;

pub(crate) const MICROS_PER_SECOND: i64 = 1_000_000;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;

/// The calendar repeats every era of 400 years.
pub(crate) const DAYS_PER_ERA: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Counting years from March puts the leap day last.
const EPOCH_DAY: i64 = 719_468;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CivilDate {
    pub year: i32,
    pub month: i32,
    pub day: i32,
}

impl CivilDate {
    #[inline]
    pub fn of(days: i32) -> CivilDate {
        // Enough whole eras to make every date positive, since unsigned division by a constant is cheaper.
        const ERAS: i64 = 14_700;
        let quarter_days = 4 * (i64::from(days) + EPOCH_DAY + ERAS * DAYS_PER_ERA) as u64 + 3;
        let century = quarter_days / DAYS_PER_ERA as u64;
        let in_century = (quarter_days % DAYS_PER_ERA as u64) as u32 | 3;
        let (year_of_century, day_of_year) = (in_century / 1461, in_century % 1461 / 4);
        let since_march = (5 * day_of_year + 2) / 153;
        let next_year = since_march >= 10;
        CivilDate {
            year: (century as i64 * 100 - ERAS * 400) as i32 + year_of_century as i32 + i32::from(next_year),
            month: if next_year { since_march - 9 } else { since_march + 3 } as i32,
            day: (day_of_year - (153 * since_march + 2) / 5 + 1) as i32,
        }
    }

    /// Days since the epoch, if this is a real date within the range of DATE.
    pub fn days(self) -> Option<i32> {
        if !(1..=12).contains(&self.month) || !(1..=self.month_length()).contains(&self.day) {
            return None;
        }
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = i64::from((153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1);
        let day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
        (era * DAYS_PER_ERA + day_of_era - EPOCH_DAY).try_into().ok()
    }

    /// From 1.
    pub fn day_of_year(self) -> i32 {
        self.day + (1..self.month).map(|month| CivilDate { month, ..self }.month_length()).sum::<i32>()
    }

    pub fn quarter(self) -> i32 {
        (self.month + 2) / 3
    }

    pub fn month_length(self) -> i32 {
        match self.month {
            2 => 28 + i32::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }
}

pub(crate) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(crate) const DAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The day of the week, from 0 for Monday.
#[inline]
pub(crate) fn weekday(days: i32) -> i32 {
    (i64::from(days) + 3).rem_euclid(7) as i32
}

/// The same day so many months later, or the last day of a month that is too short.
pub(crate) fn add_months(days: i32, months: i64) -> Option<i32> {
    let date = CivilDate::of(days);
    let month = i64::from(date.year) * 12 + i64::from(date.month) - 1 + months;
    let moved =
        CivilDate { year: month.div_euclid(12).try_into().ok()?, month: month.rem_euclid(12) as i32 + 1, day: 1 };
    CivilDate { day: date.day.min(moved.month_length()), ..moved }.days()
}

#[inline]
pub(crate) fn date_of(micros: i64) -> i32 {
    micros.div_euclid(MICROS_PER_DAY) as i32
}

#[inline]
pub(crate) fn time_of(micros: i64) -> i64 {
    micros.rem_euclid(MICROS_PER_DAY)
}

/// The timestamp at a time of a day, if it is in range.
#[inline]
pub(crate) fn timestamp(days: i32, time: i64) -> Option<i64> {
    (i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time)).try_into().ok()
}
