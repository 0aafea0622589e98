// Written by tools/fit_coefficients.py. Coefficients start with the constant term.
#pragma once

#include "jit/math/batch.h"

namespace gyre::compiler::math {

// exp(r) = 1 + r P(r), for |r| <= ln(2) / 2. Relative error: 1.5 / 2^24 and 0.033 / 2^53.
inline constexpr double exp_f32[] = {0.999999702F, 0.499991506F, 0.166676477F, 0.0418978445F, 0.00828973949F};
inline constexpr double exp_f64[] = {1.0,
                                     0.5000000000000011,
                                     0.16666666666666466,
                                     0.04166666666652879,
                                     0.008333333333470184,
                                     0.0013888888943706763,
                                     0.00019841269546337468,
                                     2.4801493161088516e-05,
                                     2.755755836688332e-06,
                                     2.763019941337028e-07,
                                     2.5007261456685335e-08};
inline constexpr Polynomial exp_polynomial{exp_f32, exp_f64};

// expm1(r) = r + r^2 P(r), for |r| <= ln(2) / 2. Relative error: 0.23 / 2^24 and 0.17 / 2^53.
inline constexpr double expm1_f32[] = {0.49999997F, 0.166665465F, 0.0416674428F, 0.00836625788F, 0.00138700719F};
inline constexpr double expm1_f64[] = {0.5000000000000006,     0.1666666666666665,     0.04166666666657631,
                                       0.00833333333336044,    0.0013888888931372272,  0.00019841269769424236,
                                       2.4801505634259995e-05, 2.7557370277155356e-06, 2.762587811001982e-07,
                                       2.5063778901568188e-08};
inline constexpr Polynomial expm1_polynomial{expm1_f32, expm1_f64};

// r coth(r) = 1 + r^2 P(r^2), for |r| <= ln(2) / 4. Relative error: 0.037 / 2^24 and 0.0077 / 2^53.
inline constexpr double coth_f32[] = {0.333332509F, -0.0221337024F};
inline constexpr double coth_f64[] = {0.33333333333333204, -0.022222222221610945, 0.0021164020227051254,
                                      -0.00021163394167649825, 2.1187163030605755e-05};
inline constexpr Polynomial coth_polynomial{coth_f32, coth_f64};

// 2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 0.1716. Relative error: 0.014 / 2^24 and 0.011 / 2^53.
inline constexpr double log_f32[] = {0.666667759F, 0.399775773F, 0.298710614F};
inline constexpr double log_f64[] = {0.6666666666666734,  0.39999999999416264, 0.28571428742166877, 0.22222198586547168,
                                     0.18183563996442462, 0.15314051509493645, 0.1479600247019689};
inline constexpr Polynomial log_polynomial{log_f32, log_f64};

// 2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2), for |s| <= 0.1716. Relative error: 0.00014 / 2^24 and 0.0001 / 2^53.
inline constexpr double precise_log_f32[] = {0.400001526F, 0.285470903F, 0.234195948F};
inline constexpr double precise_log_f64[] = {0.4000000000000226,  0.2857142857009686, 0.2222222252042298,
                                             0.18181784322145836, 0.1538675945314251, 0.13256767338308595,
                                             0.13196804254914432};
inline constexpr Polynomial precise_log_polynomial{precise_log_f32, precise_log_f64};

// sin(r) = r + r^3 P(r^2), for |r| <= 0.792. Relative error: 0.07 / 2^24 and 0.037 / 2^53.
inline constexpr double sin_f32[] = {-0.166666538F, 0.00833210628F, -0.000195078828F};
inline constexpr double sin_f64[] = {-0.16666666666666627,  0.008333333333321128,    -0.00019841269828771736,
                                     2.755731332998268e-06, -2.5050701042144903e-08, 1.5893464002791546e-10};
inline constexpr Polynomial sin_polynomial{sin_f32, sin_f64};

// cos(r) = 1 + r^2 P(r^2), for |r| <= 0.792. Relative error: 0.7 / 2^24 and 0.62 / 2^53.
inline constexpr double cos_f32[] = {-0.499998778F, 0.0416553468F, -0.00135861686F};
inline constexpr double cos_f64[] = {-0.4999999999999935,   0.04166666666647193,    -0.0013888888869304026,
                                     2.480157819778763e-05, -2.755517094455122e-07, 2.0626450575547863e-09};
inline constexpr Polynomial cos_polynomial{cos_f32, cos_f64};

// atan(t) = t + t^3 P(t^2), for |t| <= 1. Relative error: 0.28 / 2^24 and 0.25 / 2^53.
inline constexpr double atan_f32[] = {-0.333331525F,  0.199937671F,  -0.142110035F,  0.106657885F,
                                      -0.0755174533F, 0.0432063825F, -0.0163646583F, 0.00291990931F};
inline constexpr double atan_f64[] = {
    -0.3333333333333186,   0.19999999999755194,    -0.1428571427134249,    0.11111110678933091,    -0.09090901238138618,
    0.07692212958043626,   -0.06665860558034432,   0.058773087820666904,   -0.05239236928701689,   0.04673961212529767,
    -0.040926645345469914, 0.0340682703045624,     -0.02582741284747155,   0.01697866452113271,    -0.00918503828834807,
    0.003856238772991175,  -0.0011641709328842943, 0.00022304515064223448, -2.0260955499189426e-05};
inline constexpr Polynomial atan_polynomial{atan_f32, atan_f64};

// erf(x) = x + x P(x^2), for |x| <= 1. Relative error: 0.68 / 2^24 and 0.12 / 2^53.
inline constexpr double erf_f32[] = {0.128379121F,   -0.37612319F,   0.112801135F,
                                     -0.0267092176F, 0.00491490541F, -0.000561983208F};
inline constexpr double erf_f64[] = {0.12837916709551256,     -0.37612638903183343,    0.1128379167093694,
                                     -0.02686617064195554,    0.0052239775966855815,   -0.0008548325481373734,
                                     0.00012055280344653312,  -1.4924461746432356e-05, 1.6444088934380715e-06,
                                     -1.6183404840856542e-07, 1.3613634350332764e-08,  -7.601058269316683e-10};
inline constexpr Polynomial erf_polynomial{erf_f32, erf_f64};

// erfc(1 + t) = exp(P(t)), for 0 <= t <= 5. Relative error: 0.16 / 2^24 and 0.35 / 2^53.
inline constexpr double erfc_f32[] = {-1.84960556F,   -2.63896275F,    -0.843172431F,  -0.0412642807F,
                                      0.00946542807F, -0.00150166207F, 9.97067473e-05F};
inline constexpr double erfc_f64[] = {-1.8496055099332485,    -2.6389675142347175,     -0.8431072563626371,
                                      -0.041561097956788334,  0.010033824441879042,    -0.0019778965311790585,
                                      0.00023729736204255658, 2.6348848745069295e-05,  -2.7300345199895615e-05,
                                      9.811702303278073e-06,  -2.2731168463771857e-06, 3.0854076669615616e-07,
                                      2.5634562579307953e-09, -1.2131483483262035e-08, 2.8394022133727955e-09,
                                      -3.180773443432326e-10, 1.495033664785828e-11};
inline constexpr Polynomial erfc_polynomial{erfc_f32, erfc_f64};

}  // namespace gyre::compiler::math
