import { crc32, deflateSync } from 'node:zlib';

const SIGNATURE = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
const BITS_PER_PIXEL = 2;
const PIXELS_PER_BYTE = 8 / BITS_PER_PIXEL;

function chunk(type: string, data: Buffer): Buffer {
  const bytes = Buffer.alloc(data.length + 12);
  bytes.writeUInt32BE(data.length);
  bytes.write(type, 4);
  data.copy(bytes, 8);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

/** Encodes grey RGBA pixels as a PNG with four shades. The canvas can only write full colour, which is much larger. */
export function greyPng(rgba: Uint8Array, width: number, height: number): Buffer {
  // Each row starts with its filter type, which stays 0: none.
  const rowBytes = 1 + Math.ceil(width / PIXELS_PER_BYTE);
  const rows = Buffer.alloc(rowBytes * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const shade = (rgba[4 * (y * width + x)] as number) >> (8 - BITS_PER_PIXEL);
      const at = y * rowBytes + 1 + Math.floor(x / PIXELS_PER_BYTE);
      rows[at] = (rows[at] as number) | (shade << (8 - BITS_PER_PIXEL * (1 + (x % PIXELS_PER_BYTE))));
    }
  }
  // The zeros after the bit depth mean: greyscale, deflate, the standard filters, not interlaced.
  const header = Buffer.alloc(13);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  header.writeUInt8(BITS_PER_PIXEL, 8);
  return Buffer.concat([
    SIGNATURE,
    chunk('IHDR', header),
    chunk('IDAT', deflateSync(rows)),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}
