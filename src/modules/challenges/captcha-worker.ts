import { createRequire } from 'node:module';
import { parentPort } from 'node:worker_threads';
import { createCanvas, GlobalFonts } from '@napi-rs/canvas';

const WIDTH = 180;
const HEIGHT = 60;

// A font of its own, because a server may have none.
GlobalFonts.registerFromPath(
  createRequire(import.meta.url).resolve('@fontsource/roboto-slab/files/roboto-slab-latin-700-normal.woff2'),
  'Captcha',
);

const canvas = createCanvas(WIDTH, HEIGHT);
const pen = canvas.getContext('2d');
const between = (low: number, high: number): number => low + Math.random() * (high - low);

/** Pixels only: the answer can be read straight out of a vector image. */
function draw(text: string): string {
  pen.reset();
  pen.fillStyle = '#fff';
  pen.fillRect(0, 0, WIDTH, HEIGHT);
  pen.fillStyle = pen.strokeStyle = '#222';
  pen.font = '36px Captcha';
  pen.textAlign = 'center';
  const step = (WIDTH - 30) / text.length;
  [...text].forEach((character, index) => {
    pen.setTransform(
      between(0.9, 1.1),
      between(-0.25, 0.25),
      between(-0.25, 0.25),
      between(0.9, 1.2),
      15 + step * (index + 0.5),
      between(38, 48),
    );
    pen.fillText(character, 0, 0);
  });
  pen.resetTransform();
  pen.lineWidth = 1.6;
  for (let line = 0; line < 2; line++) {
    pen.beginPath();
    pen.moveTo(0, between(10, 50));
    pen.bezierCurveTo(WIDTH / 3, between(-10, 70), (2 * WIDTH) / 3, between(-10, 70), WIDTH, between(10, 50));
    pen.stroke();
  }
  return canvas.toDataURL('image/png');
}

parentPort?.on('message', (texts: string[]) => parentPort?.postMessage(texts.map(draw)));
