// Where and when a photo was taken. A position is never guessed.

import { rounded } from "../core/numbers.js";
import { Problem } from "../core/problem.js";
import { parse } from "../vendor/exifr.js";

const WORST_ACCURACY_M = 50; // a fix from masts or Wi-Fi could be in a neighbour's field

/**
 * From a photo's own tags. Phones often remove the position from these.
 * @param {ArrayBuffer} photo
 */
export async function tagsOf(photo) {
  const tags = (await parse(photo, { reviveValues: false }).catch(() => null)) ?? {};
  const clock = String(tags.DateTimeOriginal).replace(
    /^(\d+):(\d+):(\d+) (.{8}).*/s,
    "$1-$2-$3T$4",
  );
  // Without an offset, the time is read in the phone's own zone.
  const time = Date.parse(clock + (tags.OffsetTimeOriginal ?? "")) || Date.parse(clock);
  const { longitude, latitude } = tags;
  // Without a fix, cameras write zeros or mark the tags void.
  const hasFix = (longitude || latitude) && tags.GPSStatus !== "V";
  const isOnEarth = Math.abs(longitude) <= 180 && Math.abs(latitude) <= 90;
  return { time: time > 0 ? time : null, position: hasFix && isOnEarth ? positionOf(tags) : null };
}

/** Where the phone is now. The browser asks the user the first time. */
export async function currentPosition() {
  const options = { enableHighAccuracy: true, maximumAge: 3000, timeout: 15_000 };
  try {
    /** @type {GeolocationPosition} */
    const { coords } = await new Promise((resolve, reject) =>
      navigator.geolocation.getCurrentPosition(resolve, reject, options),
    );
    if (coords.accuracy <= WORST_ACCURACY_M) return positionOf(coords);
  } catch (error) {
    const isRefused =
      error instanceof GeolocationPositionError && error.code === error.PERMISSION_DENIED;
    if (isRefused) throw new Problem("position_refused");
  }
  throw new Problem("position");
}

/** @param {{longitude: number, latitude: number}} place */
const positionOf = ({ longitude, latitude }) => ({
  longitude: rounded(longitude, 7),
  latitude: rounded(latitude, 7),
});
