import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { formatMoney } from '../../src/client/index.js';
import { chinese } from './chinese.js';
import { english, type Words } from './english.js';
import { keep, recall } from './tab-storage.js';

/** The page's words in one language, with numbers and times as the reader's region writes them. */
export interface Language {
  words: Words;
  locale: string;
  money(minorUnits: number, currency: string): string;
  time(instant: string): string;
}

const wordsFor = (tag?: string | null): Words | undefined =>
  [english, chinese].find(({ code }) => code.split('-')[0] === tag?.toLowerCase().split('-')[0]);

/** In order of priority: the reader's own choice, the link's language, the browser's language. */
export function preferredWords(): Words {
  const linked = new URLSearchParams(location.search).get('lang') ?? recall('linked-language');
  // Store it, because the shop's sign-in and checkout send the buyer back without this parameter.
  keep('linked-language', linked);
  return [recall('language'), linked, ...navigator.languages].map(wordsFor).find(Boolean) ?? english;
}

export const otherThan = (words: Words): Words => (words === english ? chinese : english);

export function languageOf(words: Words): Language {
  // Intl's default, unlike an entry of `navigator.languages`, is always a tag that Intl accepts.
  const own = new Intl.DateTimeFormat().resolvedOptions().locale;
  const locale = wordsFor(own) === words ? own : words.code;
  const times = new Intl.DateTimeFormat(locale, {
    month: 'short',
    day: 'numeric',
    hour: 'numeric',
    minute: '2-digit',
    timeZoneName: 'short',
  });
  return {
    words,
    locale,
    money: (minorUnits, currency) => formatMoney(minorUnits, currency, locale),
    time: (instant) => times.format(new Date(instant)),
  };
}

export const LanguageContext = createContext(languageOf(english));
export const useLanguage = (): Language => useContext(LanguageContext);
