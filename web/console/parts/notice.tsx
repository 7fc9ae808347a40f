import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';

const SHOWN_FOR_MS = 6000;

let show: (notice: { text: string }) => void = () => {};

/** Shows a confirmation that stays visible even if the row that caused it disappears. */
export const announce = (text: string): void => show({ text });

export function Notice(): JSX.Element {
  const [notice, setNotice] = useState({ text: '' });
  show = setNotice;
  useEffect(() => {
    const timer = notice.text ? setTimeout(() => setNotice({ text: '' }), SHOWN_FOR_MS) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <p class="notice" role="status">
      {notice.text}
    </p>
  );
}
